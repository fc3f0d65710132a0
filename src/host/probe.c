#include "host/probe.h"

#include <poll.h>

#include "host/discovery/findings.h"

static void work(const Host *host, int fd, const void *options)
{
	discovery_run(host, fd, *(const DiscoveryOptions *)options);
}

Probe *probe_start(const Host *host, DiscoveryOptions options, GError **error)
{
	Child *child = child_start(host, work, &options, error);

	return child ? g_memdup2(&(Probe){ child, json_object(), PROBE_PATIENCE }, sizeof(Probe))
		     : NULL;
}

void probe_free(Probe *probe)
{
	child_free(probe->child);
	json_decref(probe->findings);
	g_free(probe);
}

bool probe_advance(Probe *probe)
{
	for (json_t *finding; (finding = child_receive(probe->child)); json_decref(finding))
		json_object_update_recursive(probe->findings, finding);
	return probe->child->closed || findings_are_complete(probe->findings);
}

gint64 probe_deadline(const Probe *probe)
{
	return probe->child->last_heard + probe->patience;
}

Inventory *probe_inventory(const Probe *probe)
{
	const bool overdue = g_get_monotonic_time() >= probe_deadline(probe);

	return findings_to_inventory(probe->findings, probe->child->closed ? FINDER_DIED
						      : overdue		   ? FINDER_STUCK
									   : FINDER_BUSY);
}

Probe *probe_run(DiscoveryOptions options, GError **error)
{
	g_autoptr(Host) host = host_open(NULL, error);
	Probe *probe = host ? probe_start(host, options, error) : NULL;
	gint64 left = 0;

	while (probe && !probe_advance(probe) &&
	       (left = probe_deadline(probe) - g_get_monotonic_time()) > 0)
		poll(&(struct pollfd){ probe->child->fd, POLLIN, 0 }, 1,
		     (int)(left / MILLISECOND) + 1);
	return probe;
}
