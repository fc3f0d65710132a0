#include "core/grant.h"

#include "base/array.h"

static const char *const selectors[] = {
	"CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER",	  "NVIDIA_VISIBLE_DEVICES",
	"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES",	  "GPU_DEVICE_ORDINAL",
	"ZE_AFFINITY_MASK",	"ONEAPI_DEVICE_SELECTOR",
};

static void add_item(GString *list, const char *item)
{
	g_string_append_printf(list, "%s%s", list->len ? "," : "", item);
}

static void set_list(Grant *grant, const char *name, GString *list)
{
	json_object_set_new(grant->env, name, json_text_take(g_string_free(list, FALSE)));
}

static GString *list_ids(const GPtrArray *gpus)
{
	GString *list = g_string_new(NULL);

	array_foreach(const Gpu, gpu, gpus)
		add_item(list, gpu->id);
	return list;
}

static GString *list_nodes(const Grant *grant, const char *prefix)
{
	GString *list = g_string_new(NULL);

	array_foreach(const Node, node, grant->nodes)
		if (g_str_has_prefix(node->path, prefix))
			add_item(list, node->path);
	return list;
}

/* With PCI_BUS_ID, CUDA counts in PCI order over the working cards that the process can open. */
static GString *list_ordinals(const Lease *lease, const GPtrArray *visible)
{
	GString *list = g_string_new(NULL);
	unsigned ordinal = 0;

	array_foreach(const Gpu, gpu, visible) {
		if (lease_covers(lease, gpu))
			g_string_append_printf(list, "%s%u", list->len ? "," : "", ordinal++);
		else if (!gpu->fault)
			ordinal++;
	}
	return list;
}

static bool all_have_uuids(const GPtrArray *gpus)
{
	array_foreach(const Gpu, gpu, gpus)
		if (gpu_id_is_address(gpu->id))
			return false;
	return true;
}

/* The lease's GPUs in today's inventory. */
static GPtrArray *find_gpus(const Lease *lease, const Inventory *inventory, GError **error)
{
	g_autoptr(GPtrArray) gpus = g_ptr_array_new();

	array_foreach(const LeasedGpu, leased, lease->gpus) {
		unsigned before = gpus->len;

		array_foreach(Gpu, gpu, inventory->gpus)
			if (leased_gpu_is(leased, gpu))
				g_ptr_array_add(gpus, gpu);
		if (gpus->len == before) {
			fail(error, ERROR_IMPOSSIBLE,
			     "%s of lease " LEASE_ID " has left this host; release the lease",
			     leased->id, lease->id);
			return NULL;
		}
	}
	return g_steal_pointer(&gpus);
}

Grant *grant_new(const Lease *lease, const Inventory *inventory, bool confined, GError **error)
{
	g_autoptr(GPtrArray) gpus = find_gpus(lease, inventory, error);

	if (!gpus)
		return NULL;
	Grant *grant = g_new(Grant, 1);

	*grant = (Grant){ .nodes = g_ptr_array_new(), .env = json_object() };
	array_foreach(const Gpu, gpu, gpus)
		g_ptr_array_extend(grant->nodes, gpu->nodes, NULL, NULL);
	g_ptr_array_extend(grant->nodes, inventory->shared_nodes, NULL, NULL);

	json_object_set_new(grant->env, "GPUWARD_LEASE", json_sprintf(LEASE_ID, lease->id));
	set_list(grant, "GPUWARD_GPUS", list_ids(gpus));
	set_list(grant, "GPUWARD_CARD_NODES", list_nodes(grant, "/dev/dri/card"));
	set_list(grant, "GPUWARD_RENDER_NODES", list_nodes(grant, "/dev/dri/renderD"));
	if (confined || lease->request->numbered || !all_have_uuids(gpus)) {
		set_list(grant, "CUDA_VISIBLE_DEVICES",
			 list_ordinals(lease, confined ? gpus : inventory->gpus));
		json_object_set_new(grant->env, "CUDA_DEVICE_ORDER", json_string("PCI_BUS_ID"));
	} else {
		set_list(grant, "CUDA_VISIBLE_DEVICES", list_ids(gpus));
	}
	return grant;
}

void grant_free(Grant *grant)
{
	g_ptr_array_unref(grant->nodes);
	json_decref(grant->env);
	g_free(grant);
}

json_t *grant_to_json(const Grant *grant)
{
	json_t *unset = json_array();

	for (size_t i = 0; i < G_N_ELEMENTS(selectors); i++)
		if (!json_object_get(grant->env, selectors[i]))
			json_array_append_new(unset, json_string(selectors[i]));
	return json_pack("{s:O, s:o, s:o}", "env", grant->env, "unset", unset, "nodes",
			 nodes_to_json(grant->nodes));
}
