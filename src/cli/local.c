#include "cli/local.h"

#include "host/probe.h"
#include "wire/client.h"

bool local_may_ask_daemon(void)
{
	return !g_getenv("GPUWARD_ROOT") || g_getenv("GPUWARD_SOCKET");
}

json_t *local_status(void)
{
	g_autoptr(json_t) message = protocol_message("status");

	return local_may_ask_daemon() ? client_ask_if_running(message) : NULL;
}

PolicyFile *local_policy_file(const char *named)
{
	g_autoptr(json_t) status = named ? NULL : local_status();
	PolicyFile *file = policy_file_new(named ?: json_get_text(status, "policy-file"));

	file->required = named;
	return file;
}

Policy *local_read(const PolicyFile *file, Inventory **inventory, GError **error)
{
	g_autoptr(Host) host = host_open(NULL, error);
	g_autoptr(Policy) policy = host ? policy_file_load(file, host, NULL, error) : NULL;
	g_autoptr(Probe) probe =
		policy ? probe_run((DiscoveryOptions){ .extra_drivers = policy->extra_drivers },
				   error)
		       : NULL;

	if (!probe)
		return NULL;
	*inventory = probe_inventory(probe);
	policy_apply(policy, *inventory);
	return g_steal_pointer(&policy);
}
