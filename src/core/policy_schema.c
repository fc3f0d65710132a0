#include "core/policy_schema.h"

#include "base/schema.h"

/* clang-format off */
static const Key label[] = {
	{ "label", NAME, REQUIRED },
	{ "all", FLAG },
	{ "gpu-patterns", TEXT, MANY },
	{ "max-number-gpus", COUNT },
	{ 0 },
};

static const Key profile[] = {
	{ "name", NAME, REQUIRED },
	{ "gpu-labels", SECTION, MANY | OR_NAME, KEYS({ "name", NAME, REQUIRED }) },
	{ "max-gpus", COUNT },
	{ "max-gpus-per-user", COUNT },
	{ "max-time", DURATION },
	{ "max-memory", SIZE },
	{ "max-compute", COUNT },
	{ 0 },
};

static const Key tenant[] = {
	{ "name", NAME, REQUIRED },
	{ "users", NAME, MANY },
	{ "groups", NAME, MANY },
	{ "nomad-namespaces", NAME, MANY },
	{ "resource-profile", NAME },
	{ "priority", INTEGER },
	{ "assigned-sites", SECTION, MANY | OR_NAME,
	  KEYS({ "name", NAME, REQUIRED }, { "resource-profile", NAME }) },
	{ 0 },
};

static const Key mps_daemon[] = {
	{ "pipe-directory", NAME, REQUIRED },
	{ "log-directory", NAME },
	{ "shm-directory", NAME },
	{ "socket", NAME },
	{ "user", NAME },
	{ "multi-user", FLAG },
	{ "gpus", TEXT, MANY },
	{ 0 },
};

static const Key top[] = {
	{ "version", NAME, ONE_OF("1") },
	{ "ignored-gpus", TEXT, MANY },
	{ "extra-drivers", NAME, MANY },
	{ "launchers", SECTION, MANY | OR_NAME,
	  KEYS({ "user", NAME, REQUIRED }, { "tenants", NAME, MANY }) },
	{ "observers", NAME, MANY },
	{ "gpu-labels", SECTION, MANY, label },
	{ "delegate", SECTION, MANY,
	  KEYS({ "label", NAME, REQUIRED }, { "to", NAME, REQUIRED, ONE_OF("slurm", "nomad") }) },
	{ "resource-profiles", SECTION, MANY, profile },
	{ "tenants", SECTION, MANY, tenant },
	{ "sites", SECTION, MANY,
	  KEYS({ "name", NAME, REQUIRED }, { "hosts", NAME, MANY }, { "labels", PAIRS },
	       { "gpu-labels", SECTION, MANY, label }) },
	{ "queue", SECTION, 0, KEYS({ "hold-time", DURATION }) },
	{ "history", SECTION, 0, KEYS({ "keep", DURATION }) },
	{ "fence", SECTION, 0,
	  KEYS({ "enabled", FLAG }, { "exempt-users", NAME, MANY },
	       { "scheduler-cgroups", SECTION, 0,
		 KEYS({ "slurm", NAME, MANY }, { "nomad", NAME, MANY }) }) },
	{ "strays", SECTION, 0, KEYS({ "warn-after", DURATION }, { "end-after", DURATION }) },
	{ "idle", SECTION, 0, KEYS({ "warn-after", DURATION }, { "reclaim-after", DURATION }) },
	{ "sharing", SECTION, MANY,
	  KEYS({ "label", NAME, REQUIRED }, { "mode", NAME, ONE_OF("mps", "time-slice") },
	       { "max-leases", COUNT }) },
	{ "mps", SECTION, 0,
	  KEYS({ "multi-user", FLAG }, { "set-compute-mode", FLAG }, { "namespaces", FLAG },
	       { "daemons", SECTION, MANY, mps_daemon }) },
	{ 0 },
};
/* clang-format on */

bool policy_schema_check(const YamlNode *root, GError **error)
{
	if (root->kind != YAML_MAP)
		return yaml_fail(error, root,
				 "a policy has keys and values, such as 'gpu-labels:'");
	return schema_check(top, root, error);
}
