#include "core/policy_guards.h"

#include <fnmatch.h>

#include "base/array.h"
#include "base/schema.h"

static bool read_cgroups(const YamlNode *list, GPtrArray *paths, GError **error)
{
	g_autoptr(GPtrArray) items = yaml_items(list);

	array_foreach(const YamlNode, item, items) {
		char *path = g_canonicalize_filename(item->text, "/");
		g_autofree char *parent = g_path_get_dirname(path);

		g_ptr_array_add(paths, path);
		if (*item->text != '/' || g_str_has_prefix(path, "/sys/fs/cgroup"))
			return yaml_fail(
				error, item,
				"write a cgroup as /proc/PID/cgroup does, such as /system.slice/slurmd.service");
		if (!path[1] || fnmatch(path, "/user.slice", 0) == 0 ||
		    fnmatch(path, "/system.slice", 0) == 0)
			return yaml_fail(error, item, "'%s' would let everyone through the fence",
					 item->text);
		if (strpbrk(parent, "*?["))
			return yaml_fail(error, item,
					 "only the last part of a cgroup's path can be a glob");
	}
	return true;
}

static bool read_fence(FenceRules *fence, const YamlNode *section, GError **error)
{
	const YamlNode *cgroups = yaml_value(section, "scheduler-cgroups");

	fence->enabled = schema_flag(yaml_value(section, "enabled"));
	yaml_add_texts(yaml_value(section, "exempt-users"), fence->exempt_users);
	return read_cgroups(yaml_value(cgroups, "slurm"), fence->slurm_cgroups, error) &&
	       read_cgroups(yaml_value(cgroups, "nomad"), fence->nomad_cgroups, error);
}

/* Nothing is ended without a warning, which comes halfway unless the file says when. */
static bool read_patience(Patience *patience, const YamlNode *section, const char *end_key,
			  GError **error)
{
	const YamlNode *warn = yaml_value(section, "warn-after"),
		       *end = yaml_value(section, end_key);

	patience->end_after = schema_duration(end, FOREVER);
	patience->warn_after = schema_duration(warn, end ? patience->end_after / 2 : FOREVER);
	return patience->warn_after <= patience->end_after ||
	       yaml_fail(error, warn, "'warn-after' cannot be longer than '%s'", end_key);
}

bool policy_read_guards(Policy *policy, const YamlNode *root, GError **error)
{
	return read_fence(&policy->fence, yaml_value(root, "fence"), error) &&
	       read_patience(&policy->strays, yaml_value(root, "strays"), "end-after", error) &&
	       read_patience(&policy->idle, yaml_value(root, "idle"), "reclaim-after", error);
}
