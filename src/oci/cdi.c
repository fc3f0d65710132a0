#include "oci/cdi.h"

#include "base/array.h"
#include "base/file.h"
#include "oci/edits.h"

char *cdi_objection(const Host *host, const Gpu *gpu)
{
	array_foreach(const Node, node, gpu->nodes)
		if (!edits_can_have(host, node))
			return g_strdup_printf("there is no %s", node->path);
	return NULL;
}

/* Takes the edits. A name has letters, digits and "_-.:". */
static json_t *make_device(const char *name, json_t *edits)
{
	char *valid =
		g_strcanon(g_strdup(name), G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-.:", '_');

	return json_pack("{s:o, s:o}", "name", json_text_take(valid), "containerEdits", edits);
}

static json_t *make_spec(const char *kind, json_t *devices)
{
	return json_pack("{s:s, s:s, s:o}", "cdiVersion", "0.5.0", "kind", kind, "devices",
			 devices);
}

static void add_device(const Host *host, const char *name, const GPtrArray *gpus, json_t *devices)
{
	g_autoptr(GPtrArray) nodes = g_ptr_array_new();

	array_foreach(const Gpu, gpu, gpus) {
		nodes_add(nodes, gpu->nodes);
		nodes_add(nodes, gpu->shared_nodes);
	}
	json_array_append_new(devices,
			      make_device(name, json_pack("{s:o}", "deviceNodes",
							  edits_list_nodes(host, nodes, false))));
}

json_t *cdi_static_spec(const Host *host, const GPtrArray *gpus, json_t *warnings)
{
	json_t *devices = json_array(), *spec = make_spec(CDI_KIND, devices);

	array_foreach(Gpu, gpu, gpus) {
		g_autoptr(GPtrArray) one = g_ptr_array_new();
		g_autofree char *index = g_strdup_printf("%u", gpu->index);

		g_ptr_array_add(one, gpu);
		add_device(host, index, one, devices);
		add_device(host, gpu->id, one, devices);
	}
	add_device(host, "all", gpus, devices);
	json_object_set_new(spec, "containerEdits", edits_for_drivers(host, gpus, false, warnings));
	return spec;
}

char *cdi_lease_path(const char *name)
{
	return g_strconcat(CDI_DIRECTORY "/gpuward-lease-", name, ".json", NULL);
}

json_t *cdi_lease_spec(const char *name, json_t *edits)
{
	return make_spec(CDI_LEASE_KIND, json_pack("[o]", make_device(name, json_incref(edits))));
}

bool cdi_write(const char *path, const json_t *spec, GError **error)
{
	g_autofree char *text = json_dumps(spec, JSON_INDENT(2));
	g_autofree char *lines = g_strconcat(text, "\n", NULL),
			*directory = g_path_get_dirname(path);

	if (g_mkdir_with_parents(directory, 0755) < 0)
		return fail_errno(error, "cannot make %s", directory);
	return file_replace(path, lines, error);
}
