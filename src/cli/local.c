#include "cli/local.h"

#include "host/probe.h"

bool local_may_ask_daemon(void)
{
	return !g_getenv("GPUWARD_ROOT") || g_getenv("GPUWARD_SOCKET");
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
