#include "oci/cdi.h"

#include "base/array.h"
#include "base/text.h"
#include "oci/toolkit.h"

static bool exists(const Host *host, const char *node)
{
	g_autofree char *path = host_path(host, node);

	return g_file_test(path, G_FILE_TEST_EXISTS);
}

char *cdi_objection(const Host *host, const Gpu *gpu)
{
	array_foreach(const Node, node, gpu->nodes)
		if (!exists(host, node->path))
			return g_strdup_printf("there is no %s", node->path);
	return NULL;
}

/* With no numbers, the engine looks them up at each start. The mode is for a user who is not root.
 */
static void add_nodes(const Host *host, const GPtrArray *nodes, json_t *by_path)
{
	array_foreach(const Node, node, nodes) {
		g_autofree char *source = host_path(host, node->path);

		/* A shared one that is missing would keep the container from starting. */
		if (exists(host, node->path))
			json_object_set_new(by_path, node->path,
					    json_pack("{s:o, s:o, s:i, s:s}", "path",
						      json_text(node->path), "hostPath",
						      json_text(source), "fileMode", 0666,
						      "permissions", "rw"));
	}
}

/* A name has letters, digits and "_-.:". */
static void add_device(const Host *host, const char *name, const GPtrArray *gpus, json_t *devices)
{
	g_autoptr(json_t) by_path = json_object();
	json_t *nodes = json_array(), *node;
	const char *path;

	array_foreach(const Gpu, gpu, gpus) {
		add_nodes(host, gpu->nodes, by_path);
		add_nodes(host, gpu->shared_nodes, by_path);
	}
	json_object_foreach(by_path, path, node)
		json_array_append(nodes, node);
	char *valid =
		g_strcanon(g_strdup(name), G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-.:", '_');

	json_array_append_new(devices, json_pack("{s:o, s:{s:o}}", "name", json_text_take(valid),
						 "containerEdits", "deviceNodes", nodes));
}

static void put_variable(json_t *edits, const char *prefix, const char *value)
{
	json_t *env = json_array();

	json_each(entry, json_object_get(edits, "env"))
		if (!g_str_has_prefix(json_string_value(entry) ?: prefix, prefix))
			json_array_append(env, entry);
	json_array_append_new(env, json_sprintf("%s%s", prefix, value));
	json_object_set_new(edits, "env", env);
}

json_t *cdi_static_spec(const Host *host, const GPtrArray *gpus, json_t *warnings)
{
	json_t *devices = json_array();
	const Gpu *nvidia = NULL;

	array_foreach(Gpu, gpu, gpus) {
		g_autoptr(GPtrArray) one = g_ptr_array_new();
		g_autofree char *index = g_strdup_printf("%u", gpu->index);

		g_ptr_array_add(one, gpu);
		add_device(host, index, one, devices);
		add_device(host, gpu->id, one, devices);
		nvidia = gpu_is_from(gpu, VENDOR_NVIDIA) ? gpu : nvidia;
	}
	add_device(host, "all", gpus, devices);
	json_t *edits =
		(nvidia ? toolkit_edits(nvidia->driver_version, warnings) : NULL) ?: json_object();

	if (nvidia && !exists(host, "/dev/nvidia-uvm"))
		json_array_append_new(
			warnings,
			json_string(
				"there is no /dev/nvidia-uvm, which CUDA needs; run 'nvidia-modprobe -u -c0', and export again"));
	/* Or an image that sets this to "all" would get every GPU from NVIDIA's runtime. */
	if (nvidia)
		put_variable(edits, "NVIDIA_VISIBLE_DEVICES=", "void");
	return json_pack("{s:s, s:s, s:o, s:o}", "cdiVersion", "0.5.0", "kind", CDI_KIND, "devices",
			 devices, "containerEdits", edits);
}

bool cdi_write(const char *path, const json_t *spec, GError **error)
{
	g_autofree char *text = json_dumps(spec, JSON_INDENT(2));
	g_autofree char *lines = g_strconcat(text, "\n", NULL),
			*directory = g_path_get_dirname(path);

	if (g_mkdir_with_parents(directory, 0755) < 0)
		return fail_errno(error, "cannot make %s", directory);
	return g_file_set_contents_full(path, lines, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0644,
					error);
}
