#include "core/grant.h"

#include "base/array.h"
#include "base/text.h"
#include "core/selector.h"

static Gpu *find_gpu(const GpuRef *ref, const Inventory *inventory)
{
	array_foreach(Gpu, gpu, inventory->gpus)
		if (gpu_ref_is(ref, gpu) && gpu->nodes->len > 0)
			return gpu;
	return NULL;
}

static void add_nodes(GPtrArray *set, const GPtrArray *nodes)
{
	array_foreach(Node, node, nodes)
		if (!nodes_have(set, node->path))
			g_ptr_array_add(set, node);
}

static json_t *list_ids(const GPtrArray *gpus)
{
	GString *list = g_string_new(NULL);

	array_foreach(const Gpu, gpu, gpus)
		text_append_item(list, ",", "%s", gpu->id);
	return json_text_take(g_string_free(list, FALSE));
}

static json_t *list_nodes(const Grant *grant, const char *prefix)
{
	GString *list = g_string_new(NULL);

	array_foreach(const Node, node, grant->nodes)
		if (g_str_has_prefix(node->path, prefix))
			text_append_item(list, ",", "%s", node->path);
	return json_text_take(g_string_free(list, FALSE));
}

Grant *grant_new(const Lease *lease, const Inventory *inventory, bool confined)
{
	g_autoptr(GPtrArray) gpus = g_ptr_array_new();
	Grant *grant = g_new(Grant, 1);

	*grant = (Grant){ .nodes = g_ptr_array_new(),
			  .open = g_ptr_array_new(),
			  .env = json_object() };
	array_foreach(const GpuRef, ref, lease->gpus) {
		Gpu *gpu = find_gpu(ref, inventory);

		if (gpu)
			g_ptr_array_add(gpus, gpu);
	}
	array_foreach(const Gpu, gpu, gpus)
		add_nodes(grant->nodes, gpu->nodes);
	array_foreach(const Gpu, gpu, gpus)
		add_nodes(grant->nodes, gpu->shared_nodes);
	add_nodes(grant->open, grant->nodes);
	array_foreach(const Gpu, gpu, inventory->gpus) {
		if (gpu->ignored) {
			add_nodes(grant->open, gpu->nodes);
			add_nodes(grant->open, gpu->shared_nodes);
		}
	}

	json_object_set_new(grant->env, "GPUWARD_LEASE", json_sprintf(LEASE_ID, lease->id));
	json_object_set_new(grant->env, "GPUWARD_GPUS", list_ids(gpus));
	json_object_set_new(grant->env, "GPUWARD_CARD_NODES", list_nodes(grant, "/dev/dri/card"));
	json_object_set_new(grant->env, "GPUWARD_RENDER_NODES",
			    list_nodes(grant, "/dev/dri/renderD"));
	selector_set(&(Selection){ gpus, inventory, confined, lease->request->numbered },
		     grant->env);
	return grant;
}

void grant_free(Grant *grant)
{
	g_ptr_array_unref(grant->nodes);
	g_ptr_array_unref(grant->open);
	json_decref(grant->env);
	g_free(grant);
}

bool grant_is_whole(const Lease *lease, const Inventory *inventory, GError **error)
{
	array_foreach(const GpuRef, ref, lease->gpus)
		if (!find_gpu(ref, inventory))
			return fail(error, ERROR_IMPOSSIBLE,
				    "%s of lease " LEASE_ID
				    " is not there any more; see 'gpuward list'",
				    ref->id, lease->id);
	return true;
}

bool grant_is_certain(const Lease *lease, const Inventory *inventory)
{
	if (!inventory->listed)
		return false;
	array_foreach(const Gpu, gpu, inventory->gpus)
		if (gpu->fault && !gpu->unbound && lease_covers(lease, gpu))
			return grant_is_whole(lease, inventory, NULL);
	return true;
}

json_t *grant_to_json(const Grant *grant)
{
	json_t *unset = json_array();

	for (const char *const *name = selector_names; *name; name++)
		if (!json_object_get(grant->env, *name))
			json_array_append_new(unset, json_string(*name));
	return json_pack("{s:O, s:o, s:o}", "env", grant->env, "unset", unset, "nodes",
			 nodes_to_json(grant->nodes));
}
