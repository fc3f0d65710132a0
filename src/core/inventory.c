#include "core/inventory.h"

#include "base/array.h"
#include "base/text.h"
#include "core/topology.h"

Inventory *inventory_new(void)
{
	Inventory *inventory = g_new(Inventory, 1);

	*inventory = (Inventory){
		.gpus = array_new(gpu_free),

		.majors = g_array_new(FALSE, FALSE, sizeof(unsigned)),
		.warnings = array_new(g_free),
	};
	return inventory;
}

void inventory_free(Inventory *inventory)
{
	g_ptr_array_unref(inventory->gpus);

	g_array_unref(inventory->majors);
	g_ptr_array_unref(inventory->warnings);
	g_free(inventory);
}

void inventory_add(Inventory *inventory, Gpu *gpu)
{
	gpu->index = inventory->gpus->len;
	g_ptr_array_add(inventory->gpus, gpu);
}

static const char *model(const Gpu *gpu)
{
	return gpu->name ?: gpu->vendor ?: "unknown";
}

/* "2 x Tesla M60, 1 x NVIDIA A10" */
static char *count_models(const GPtrArray *gpus)
{
	g_autoptr(GHashTable) counts = g_hash_table_new(g_str_hash, g_str_equal);
	GString *text = g_string_new(NULL);
	gpointer count;

	array_foreach(const Gpu, gpu, gpus) {
		unsigned seen = GPOINTER_TO_UINT(g_hash_table_lookup(counts, model(gpu)));

		g_hash_table_insert(counts, (char *)model(gpu), GUINT_TO_POINTER(seen + 1));
	}
	array_foreach(const Gpu, gpu, gpus)
		if (g_hash_table_steal_extended(counts, model(gpu), NULL, &count))
			text_append_item(text, ", ", "%u x %s", GPOINTER_TO_UINT(count),
					 model(gpu));
	return g_string_free(text, FALSE);
}

char *inventory_describe(const Inventory *inventory)
{
	const GPtrArray *gpus = inventory->gpus;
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

json_t *inventory_to_json(const Inventory *inventory, bool with_topology)
{
	json_t *gpus = json_array();

	array_foreach(const Gpu, gpu, inventory->gpus)
		json_array_append_new(gpus, gpu_to_json(gpu));
	return json_pack("{s:o, s:o, s:o*}", "gpus", gpus, "warnings",
			 json_texts(inventory->warnings), "topology",
			 with_topology ? topology_to_json(inventory->gpus) : NULL);
}

static bool goes_by(const Gpu *gpu, const char *name)
{
	g_autofree char *index = g_strdup_printf("%u", gpu->index);
	const char *const names[] = { index, gpu->id, gpu->pci, gpu->parent, gpu->part_of };

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
		if (names[i] && g_ascii_strcasecmp(names[i], name) == 0)
			return true;
	return false;
}

GPtrArray *inventory_find(const Inventory *inventory, const char *name, GError **error)
{
	g_autoptr(GPtrArray) named = g_ptr_array_new(), begun = g_ptr_array_new();

	array_foreach(Gpu, gpu, inventory->gpus) {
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
