#include "host/policy_file.h"

#include <errno.h>

#include "base/file.h"
#include "base/yaml.h"

PolicyFile *policy_file_new(const char *path)
{
	const char *chosen = g_getenv("GPUWARD_POLICY");
	const char *usual = chosen && *chosen ? chosen : SYSTEM_POLICY;

	return g_memdup2(&(PolicyFile){ g_strdup(path ?: usual), path != NULL },
			 sizeof(PolicyFile));
}

void policy_file_free(PolicyFile *file)
{
	g_free(file->path);
	g_free(file);
}

Policy *policy_file_load(const PolicyFile *file, const Host *host, const char *hostname,
			 GError **error)
{
	g_autoptr(GString) bytes = file_load(file->path, YAML_MAX_BYTES, error);

	if (!bytes && errno == ENOENT && !file->required) {
		g_clear_error(error);
		return policy_new();
	}
	if (!bytes)
		return NULL;
	g_autofree char *own = host_name(host);

	return policy_parse(file->path, bytes->str, bytes->len, hostname ?: own, error);
}
