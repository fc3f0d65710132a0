#include "oci/bundle.h"

#include "base/file.h"
#include "base/id_map.h"
#include "base/text.h"
#include "oci/document.h"
#include "oci/env.h"

Bundle *bundle_open(const char *directory, GError **error)
{
	g_autofree char *path = g_build_filename(directory, "config.json", NULL);
	json_t *config = document_read(path, error);

	return config ? g_memdup2(&(Bundle){ g_strdup(directory), config }, sizeof(Bundle)) : NULL;
}

void bundle_free(Bundle *bundle)
{
	g_free(bundle->directory);
	json_decref(bundle->config);
	g_free(bundle);
}

/* An object's member, which is made if it is missing. */
static json_t *section(json_t *object, const char *key)
{
	if (!json_is_object(json_object_get(object, key)))
		json_object_set_new(object, key, json_object());
	return json_object_get(object, key);
}

static json_t *linux_list(const Bundle *bundle, const char *key)
{
	return json_object_get(json_object_get(bundle->config, "linux"), key);
}

unsigned bundle_take_vouchers(Bundle *bundle, Voucher *last)
{
	json_t *mounts = json_object_get(bundle->config, "mounts");
	unsigned count = 0;

	for (size_t i = json_array_size(mounts); i-- > 0;) {
		if (voucher_from_mount(last, json_array_get(mounts, i))) {
			json_array_remove(mounts, i);
			count++;
		}
	}
	return count;
}

/* Podman's bundle lies in it. Docker's is gone with each stop, but some mounts come from there. */
char *bundle_find_home(const Bundle *bundle, const char *id)
{
	g_autofree char *podman = g_strconcat("/", id, "/userdata", NULL);
	g_autofree char *docker = g_strconcat("/containers/", id, "/", NULL);

	if (g_str_has_suffix(bundle->directory, podman))
		return g_path_get_dirname(bundle->directory);
	json_each(mount, json_object_get(bundle->config, "mounts")) {
		const char *source = json_get_text(mount, "source") ?: "";
		const char *found = strstr(source, docker);

		if (found)
			return g_strndup(source, found - source + strlen(docker) - 1);
	}
	return NULL;
}

/* Our own user namespace, in the form of "uidMappings". */
static json_t *read_own_mappings(void)
{
	g_autofree char *text = file_read(AT_FDCWD, "/proc/self/uid_map");

	return id_map_parse(text ?: "");
}

bool bundle_is_rootless(void)
{
	g_autoptr(json_t) own = read_own_mappings();

	return json_array_size(own) > 0 &&
	       json_get_number(json_array_get(own, 0), "size") != G_MAXUINT32;
}

bool bundle_borrows_nodes(const Bundle *bundle)
{
	json_each(space, linux_list(bundle, "namespaces"))
		if (text_same(json_get_text(space, "type"), "user"))
			return true;
	return bundle_is_rootless();
}

uid_t bundle_host_uid(const Bundle *bundle, gint64 uid)
{
	g_autoptr(json_t) own = read_own_mappings();

	return id_map_outward(own, id_map_outward(linux_list(bundle, "uidMappings"), uid));
}

uid_t bundle_process_uid(const Bundle *bundle, const json_t *process)
{
	return bundle_host_uid(bundle,
			       MAX(json_get_number(json_object_get(process, "user"), "uid"), 0));
}

static bool has_same(const json_t *a, const json_t *b, const char *key)
{
	return json_equal(json_object_get(a, key), json_object_get(b, key));
}

bool bundle_has_nodes(const Bundle *bundle, const json_t *edits)
{
	json_each(node, json_object_get(edits, "deviceNodes")) {
		bool found = false;

		json_each(device, linux_list(bundle, "devices"))
			found |= has_same(node, device, "path") &&
				 has_same(node, device, "major") && has_same(node, device, "minor");
		if (!found)
			return false;
	}
	return true;
}

static void remove_where(json_t *list, const char *key, const json_t *value)
{
	for (size_t i = json_array_size(list); i-- > 0;)
		if (json_equal(json_object_get(json_array_get(list, i), key), value))
			json_array_remove(list, i);
}

static bool is_below(const char *path, const char *directory)
{
	return g_str_has_prefix(path, directory) && path[strlen(directory)] == '/';
}

/* It replaces one at the same place, and must not hide those that lie below it. */
static void add_mount(Bundle *bundle, const json_t *mount)
{
	const char *destination = json_get_text(mount, "containerPath") ?: "/";
	json_t *mounts = json_make_list(bundle->config, "mounts");
	size_t place = 0;

	remove_where(mounts, "destination", json_object_get(mount, "containerPath"));
	while (place < json_array_size(mounts) &&
	       !is_below(json_get_text(json_array_get(mounts, place), "destination") ?: "",
			 destination))
		place++;
	json_array_insert_new(mounts, place,
			      json_pack("{s:s, s:O*, s:s*, s:O*}", "destination", destination,
					"source", json_object_get(mount, "hostPath"), "type",
					json_get_text(mount, "type"), "options",
					json_object_get(mount, "options")));
}

json_t *bundle_rule_for(const json_t *node)
{
	return json_pack("{s:b, s:s, s:O, s:O, s:s}", "allow", true, "type", "c", "major",
			 json_object_get(node, "major"), "minor", json_object_get(node, "minor"),
			 "access", "rw");
}

static void add_node(Bundle *bundle, const json_t *node, bool borrowed)
{
	json_t *system = section(bundle->config, "linux"), *path = json_object_get(node, "path");
	g_autoptr(json_t) mount = json_pack("{s:O, s:O, s:s, s:[s, s, s]}", "containerPath", path,
					    "hostPath", json_object_get(node, "hostPath"), "type",
					    "bind", "options", "rbind", "nosuid", "noexec");

	remove_where(json_object_get(system, "devices"), "path", path);
	if (borrowed)
		add_mount(bundle, mount);
	else
		json_append_to(system, "devices",
			       json_pack("{s:O, s:s, s:O, s:O, s:O}", "path", path, "type", "c",
					 "major", json_object_get(node, "major"), "minor",
					 json_object_get(node, "minor"), "fileMode",
					 json_object_get(node, "fileMode")));
	/* A runtime without root has no filter to add to, and may refuse a rule. */
	if (!bundle_is_rootless())
		json_append_to(section(system, "resources"), "devices", bundle_rule_for(node));
}

void bundle_apply(Bundle *bundle, const json_t *edits, json_t *unset)
{
	json_t *process = section(bundle->config, "process");
	const bool borrowed = bundle_borrows_nodes(bundle);

	json_each(name, unset)
		env_remove(json_object_get(process, "env"), json_string_value(name) ?: "");
	json_each(entry, json_object_get(edits, "env")) {
		env_remove(json_object_get(process, "env"), json_string_value(entry) ?: "");
		json_append_to(process, "env", json_incref(entry));
	}
	json_each(node, json_object_get(edits, "deviceNodes"))
		add_node(bundle, node, borrowed);
	json_each(mount, json_object_get(edits, "mounts"))
		add_mount(bundle, mount);
	json_each(hook, json_object_get(edits, "hooks")) {
		json_t *plain = json_copy(hook);

		json_object_del(plain, "hookName");
		json_append_to(section(bundle->config, "hooks"),
			       json_get_text(hook, "hookName") ?: "", plain);
	}
}
