#include "oci/edits.h"

#include <sys/sysmacros.h>

#include "base/array.h"
#include "base/text.h"
#include "host/char_link.h"
#include "oci/env.h"
#include "oci/toolkit.h"

static void put_variable(json_t *edits, const char *name, const char *value)
{
	env_remove(json_object_get(edits, "env"), name);
	json_append_to(edits, "env", json_sprintf("%s=%s", name, value));
}

bool edits_can_have(const Host *host, const Node *node)
{
	g_autofree char *path = host_path(host, node->path);

	return g_file_test(path, G_FILE_TEST_EXISTS);
}

void edits_link_nodes(const Host *host, const GPtrArray *nodes, json_t *warnings)
{
	array_foreach(const Node, node, nodes) {
		g_autoptr(GError) error = NULL;

		if (geteuid() == 0 && edits_can_have(host, node) &&
		    !char_link_make(host, node, &error))
			json_array_append_new(warnings, json_text(error->message));
	}
}

/* The mode is for a user who is not root. One that is missing would keep the container from
 * starting. */
json_t *edits_list_nodes(const Host *host, const GPtrArray *nodes, bool with_numbers)
{
	json_t *list = json_array();

	array_foreach(const Node, node, nodes) {
		if (!edits_can_have(host, node))
			continue;
		json_t *json = json_pack("{s:o, s:o, s:i, s:s}", "path", json_text(node->path),
					 "hostPath", json_text_take(host_path(host, node->path)),
					 "fileMode", 0666, "permissions", "rw");

		if (with_numbers)
			json_object_update_new(json, json_pack("{s:s, s:i, s:i}", "type", "c",
							       "major", major(node->device),
							       "minor", minor(node->device)));
		json_array_append_new(list, json);
	}
	return list;
}

json_t *edits_for_drivers(const Host *host, const GPtrArray *gpus, bool nvidia_runtime,
			  json_t *warnings)
{
	g_autoptr(GPtrArray) nvidia = g_ptr_array_new();
	json_t *edits = NULL;

	array_foreach(Gpu, gpu, gpus)
		if (gpu_is_from(gpu, VENDOR_NVIDIA))
			g_ptr_array_add(nvidia, gpu);
	const bool by_spec = nvidia->len > 0 && !nvidia_runtime;
	g_autofree char *ids = nvidia->len > 0 && nvidia_runtime ? gpus_list_ids(nvidia) : NULL;

	if (by_spec)
		edits = toolkit_edits(((Gpu *)nvidia->pdata[0])->driver_version, warnings);
	if (by_spec && !edits_can_have(host, &(Node){ "/dev/nvidia-uvm" }))
		json_array_append_new(
			warnings,
			json_string(
				"there is no /dev/nvidia-uvm, which CUDA needs; run 'nvidia-modprobe -u -c0' first"));
	edits = edits ?: json_object();
	/* Or an image that sets this to "all" would get every GPU from NVIDIA's runtime. */
	put_variable(edits, NVIDIA_VARIABLE, ids ?: "void");
	return edits;
}

static void add_mount(json_t *edits, const char *source, const char *destination)
{
	json_append_to(edits, "mounts",
		       json_pack("{s:o, s:o, s:s, s:[s, s, s]}", "hostPath", json_text(source),
				 "containerPath", json_text(destination), "type", "bind", "options",
				 "rbind", "nosuid", "nodev"));
}

void edits_add_mps(json_t *edits, const Lease *lease)
{
	g_autofree char *entrance = lease->seat ? seat_entrance(lease->seat, lease->id) : NULL;

	if (!entrance)
		return;
	add_mount(edits, entrance, entrance);
	add_mount(edits, lease->seat->shm_directory ?: "/dev/shm", "/dev/shm");
}

json_t *edits_for_grant(const Host *host, const Lease *lease, const Grant *grant, json_t *warnings)
{
	json_t *edits = edits_for_drivers(host, grant->gpus,
					  lease->request->container->nvidia_runtime, warnings);
	const char *name;
	json_t *value;

	json_object_foreach(grant->env, name, value)
		put_variable(edits, name, json_string_value(value));
	json_object_set_new(edits, "deviceNodes", edits_list_nodes(host, grant->nodes, true));
	edits_add_mps(edits, lease);
	return edits;
}
