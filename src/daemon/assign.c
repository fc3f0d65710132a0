#include "daemon/assign.h"

#include "base/array.h"
#include "core/succession.h"
#include "daemon/op.h"

Holding *assign(Broker *broker, Request *request, const GPtrArray *old, GError **error)
{
	g_autoptr(GPtrArray) requests = array_new(request_free);
	const Request *culprit = NULL;

	g_ptr_array_add(requests, request);
	g_autoptr(GPtrArray) leases =
		succession_plan(broker->queue, old, NULL, requests, now_read(), &culprit, error);

	if (!leases)
		journal_refusal(broker->journal, request, *error);
	if (!leases || !op_end_leases(broker, old, error))
		return NULL;
	Lease *lease = g_ptr_array_steal_index(leases, 0);

	/* We could not end the task, and its GPUs would be given to another. */
	lease->deadline = FOREVER;
	return holding_open(broker, lease, NULL, error);
}
