#include "oci/toolkit.h"

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "base/yaml.h"
#include "oci/cdi.h"

#define KIND "nvidia.com/gpu"
#define USUAL_SPEC CDI_DIRECTORY "/nvidia.yaml"
#define CURE "run 'nvidia-ctk cdi generate --output=%s'"
#define LIBCUDA "libcuda.so."

static const YamlNode *member(const YamlNode *node, const char *key)
{
	return node && node->kind == YAML_MAP ? yaml_get(node, key) : NULL;
}

/* Another vendor's broken file is none of our business. */
static YamlDocument *read_spec(const char *path, json_t *warnings)
{
	autofd int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	g_autoptr(GString) bytes = fd_read_some(fd, YAML_MAX_BYTES + 1);
	g_autoptr(GError) error = NULL;

	if (!bytes || !strstr(bytes->str, KIND))
		return NULL;
	g_autoptr(YamlDocument) document = yaml_read(path, bytes->str, bytes->len, &error);
	const YamlNode *kind = document ? member(document->root, "kind") : NULL;

	if (error)
		json_array_append_new(warnings, json_text_take(g_strdup_printf(
							"%s; " CURE, error->message, path)));
	return kind && text_same(kind->text, KIND) ? g_steal_pointer(&document) : NULL;
}

/* As with engines, the spec that is made at boot wins over the one in /etc. */
static YamlDocument *find_spec(json_t *warnings)
{
	static const char *const directories[] = { CDI_DIRECTORY, "/etc/cdi" };

	for (size_t i = 0; i < G_N_ELEMENTS(directories); i++) {
		g_autoptr(GPtrArray) names = dir_list(AT_FDCWD, directories[i]);

		array_foreach(const char, name, names) {
			g_autofree char *path = g_build_filename(directories[i], name, NULL);
			const bool is_spec =
				g_str_has_suffix(name, ".yaml") || g_str_has_suffix(name, ".json");
			YamlDocument *document = is_spec ? read_spec(path, warnings) : NULL;

			if (document)
				return document;
		}
	}
	return NULL;
}

/* Leaves out the keys of later versions of CDI, for which an engine would refuse the whole spec. */
static json_t *copy(const YamlNode *node)
{
	static const char *const known[] = { "env",	"mounts", "hostPath", "containerPath",
					     "options", "type",	  "hooks",    "hookName",
					     "path",	"args",	  "timeout",  NULL };

	if (node->kind == YAML_SCALAR)
		return json_text(node->text);
	json_t *json = node->kind == YAML_LIST ? json_array() : json_object();

	if (node->kind == YAML_LIST)
		array_foreach(const YamlNode, item, node->items)
			json_array_append_new(json, copy(item));
	for (const char *const *key = known; *key; key++) {
		const YamlNode *value = member(node, *key);

		if (value && !yaml_is_null(value))
			json_object_set_new(
				json, *key,
				g_str_equal(*key, "timeout")
					? json_integer(MAX(text_to_number(value->text), 0))
					: copy(value));
	}
	return json;
}

/* Its paths have the driver's version in them, so every upgrade outdates it. */
static char *find_staleness(const json_t *edits, const char *driver_version)
{
	json_each(mount, json_object_get(edits, "mounts")) {
		const char *path = json_get_text(mount, "hostPath") ?: "";
		const char *library = strstr(path, "/" LIBCUDA);
		const char *version = library ? library + strlen("/" LIBCUDA) : "";

		if (driver_version && strchr(version, '.') && !g_str_equal(version, driver_version))
			return g_strdup_printf("it is for driver %s, and this is %s", version,
					       driver_version);
		if (!g_file_test(path, G_FILE_TEST_EXISTS))
			return g_strdup_printf("there is no %s", path);
	}
	return NULL;
}

/* With one of these the container would not start, and the engine would not say how to mend that.
 */
static void drop_missing_mounts(json_t *mounts)
{
	for (size_t i = json_array_size(mounts); i-- > 0;)
		if (!g_file_test(json_get_text(json_array_get(mounts, i), "hostPath") ?: "",
				 G_FILE_TEST_EXISTS))
			json_array_remove(mounts, i);
}

json_t *toolkit_edits(const char *driver_version, json_t *warnings)
{
	g_autoptr(YamlDocument) spec = find_spec(warnings);
	const YamlNode *common = spec ? member(spec->root, "containerEdits") : NULL;

	if (!common || common->kind != YAML_MAP) {
		json_array_append_new(
			warnings,
			json_sprintf(
				"no CDI spec for " KIND
				" lists NVIDIA's libraries, so containers get only the nodes; install the NVIDIA Container Toolkit, and " CURE,
				USUAL_SPEC));
		return NULL;
	}
	json_t *edits = copy(common);
	g_autofree char *staleness = find_staleness(edits, driver_version);

	if (staleness)
		json_array_append_new(warnings, json_text_take(g_strdup_printf(
							"%s is stale: %s; " CURE, spec->file,
							staleness, spec->file)));
	drop_missing_mounts(json_object_get(edits, "mounts"));
	return edits;
}
