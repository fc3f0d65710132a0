#include "core/inventory.h"

#include "base/array.h"
#include "base/text.h"
#include "core/topology.h"

Inventory *inventory_new(void)
{
	Inventory *inventory = g_new(Inventory, 1);

	*inventory = (Inventory){
		.gpus = array_new(gpu_free),
		.displays = array_new(node_free),
		.majors = g_array_new(FALSE, FALSE, sizeof(unsigned)),
		.warnings = array_new(g_free),
	};
	return inventory;
}

void inventory_free(Inventory *inventory)
{
	g_ptr_array_unref(inventory->gpus);
	g_ptr_array_unref(inventory->displays);
	g_array_unref(inventory->majors);
	g_ptr_array_unref(inventory->warnings);
	g_free(inventory);
}

void inventory_add(Inventory *inventory, Gpu *gpu)
{
	gpu->index = inventory->gpus->len;
	g_ptr_array_add(inventory->gpus, gpu);
}

GHashTable *gpus_count_models(const GPtrArray *gpus)
{
	GHashTable *counts = g_hash_table_new(g_str_hash, g_str_equal);

	array_foreach(const Gpu, gpu, gpus) {
		const unsigned seen = GPOINTER_TO_UINT(g_hash_table_lookup(counts, gpu_model(gpu)));

		g_hash_table_insert(counts, (char *)gpu_model(gpu), GUINT_TO_POINTER(seen + 1));
	}
	return counts;
}

/* "2 x Tesla M60, 1 x NVIDIA A10" */
static char *count_models(const GPtrArray *gpus)
{
	g_autoptr(GHashTable) counts = gpus_count_models(gpus);
	GString *text = g_string_new(NULL);
	gpointer count;

	array_foreach(const Gpu, gpu, gpus)
		if (g_hash_table_steal_extended(counts, gpu_model(gpu), NULL, &count))
			text_append_item(text, ", ", "%u x %s", GPOINTER_TO_UINT(count),
					 gpu_model(gpu));
	return g_string_free(text, FALSE);
}

char *gpus_describe(const GPtrArray *gpus)
{
	unsigned failed = 0;

	if (gpus->len == 0)
		return g_strdup("no GPU");
	g_autofree char *models = count_models(gpus);
	GString *text = g_string_new(NULL);

	g_string_printf(text, "%u GPU%s (%s)", gpus->len, plural(gpus->len), models);
	array_foreach(const Gpu, gpu, gpus)
		failed += !gpu_may_return(gpu);
	if (failed)
		g_string_append_printf(text, ", of which %u cannot be used", failed);
	return g_string_free(text, FALSE);
}

json_t *inventory_to_json(const Inventory *inventory, const GPtrArray *shown, bool with_topology)
{
	json_t *gpus = json_array();

	array_foreach(const Gpu, gpu, shown)
		json_array_append_new(gpus, gpu_to_json(gpu));
	return json_pack("{s:o, s:o, s:o*}", "gpus", gpus, "warnings",
			 json_texts(inventory->warnings), "topology",
			 with_topology ? topology_to_json(shown) : NULL);
}

Gpu *inventory_gpu(const Inventory *inventory, const char *id)
{
	array_foreach(Gpu, gpu, inventory->gpus)
		if (text_same(gpu->id, id))
			return gpu;
	return NULL;
}

bool inventory_has_silent_gpu(const Inventory *inventory)
{
	array_foreach(const Gpu, gpu, inventory->gpus)
		if (gpu->silent)
			return true;
	return false;
}

/* Discovery can take the nodes of an AMD partition for a display's. */
GPtrArray *inventory_public_nodes(const Inventory *inventory)
{
	g_autoptr(GPtrArray) managed = g_ptr_array_new();
	GPtrArray *public = g_ptr_array_new();

	array_foreach(const Gpu, gpu, inventory->gpus) {
		nodes_add(gpu->ignored ? public : managed, gpu->nodes);
		nodes_add(public, gpu->shared_nodes);
	}
	array_foreach(Node, node, inventory->displays)
		if (!nodes_have(managed, node->path))
			g_ptr_array_add(public, node);
	return public;
}

/* nvidia-smi writes an address's domain with more zeros than sysfs, and lspci leaves out 0000. */
static bool is_address(const char *address, const char *name)
{
	const bool has_domain = strchr(name, ':') != strrchr(name, ':');
	g_autofree char *whole = g_strconcat(has_domain ? "" : "0:", name, NULL);

	return address &&
	       g_ascii_strcasecmp(address + strspn(address, "0"), whole + strspn(whole, "0")) == 0;
}

bool gpu_card_goes_by(const Gpu *gpu, const char *name)
{
	return gpu->parent &&
	       (g_ascii_strcasecmp(gpu->parent, name) == 0 || is_address(gpu->part_of, name));
}

static bool goes_by(const Gpu *gpu, const char *name)
{
	return text_to_number(name) == gpu->index || g_ascii_strcasecmp(gpu->id, name) == 0 ||
	       is_address(gpu->pci, name) || gpu_card_goes_by(gpu, name);
}

GPtrArray *inventory_find(const Inventory *inventory, const char *name, GError **error)
{
	g_autoptr(GPtrArray) named = g_ptr_array_new(), begun = g_ptr_array_new();

	array_foreach(Gpu, gpu, inventory->gpus) {
		if (gpu->ignored)
			continue;
		if (goes_by(gpu, name))
			g_ptr_array_add(named, gpu);
		if (*name && g_ascii_strncasecmp(gpu->id, name, strlen(name)) == 0)
			g_ptr_array_add(begun, gpu);
	}
	if (named->len > 0)
		return g_steal_pointer(&named);
	if (begun->len == 1)
		return g_steal_pointer(&begun);
	fail(error, ERROR_NOT_FOUND,
	     "%s '%s'; give an index, id or PCI address from 'gpuward list'",
	     begun->len ? "several ids start with" : "there is no GPU", name);
	return NULL;
}
