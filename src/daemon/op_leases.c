/* The operations on leases. */

#include "base/text.h"
#include "core/rights.h"
#include "daemon/delivery.h"
#include "daemon/op.h"
#include "daemon/waiter.h"

static bool ask_for_lease(Broker *broker, Connection *connection, Holder holder, GError **error)
{
	json_t *terms = NULL, *wait_ms = NULL;
	const char *token = NULL;
	gint64 wait = FOREVER;

	if (!DECODE(connection, error, "s:s, s:o, s?o", "token", &token, "request", &terms,
		    "wait-ms", &wait_ms) ||
	    !op_read_duration(wait_ms, "wait-ms", &wait, error))
		return false;
	g_autoptr(Request) request = op_read_request(broker, connection, terms, error);

	if (!request || !op_set_token(request, token, error))
		return false;
	if (holder == HOLDER_TIMED && !request->time)
		return fail(error, ERROR_INVALID,
			    "a lease that outlives a command needs 'time-ms'");
	request->holder = holder;

	waiter_submit(broker, connection, g_steal_pointer(&request), wait);
	return true;
}

bool op_run(Broker *broker, Connection *connection, GError **error)
{
	return ask_for_lease(broker, connection, HOLDER_PROCESS, error);
}

bool op_acquire(Broker *broker, Connection *connection, GError **error)
{
	return ask_for_lease(broker, connection, HOLDER_TIMED, error);
}

bool op_launch(Broker *broker, Connection *connection, GError **error)
{
	return ask_for_lease(broker, connection, HOLDER_LAUNCHED, error);
}

bool op_keep(Broker *broker, Connection *connection, GError **error)
{
	const char *id = NULL;
	Holding *holding = NULL;

	if (!DECODE(connection, error, "s:s", "lease", &id) ||
	    !(holding = op_find_own(broker, connection, id, error)))
		return false;
	if (holding_lease(holding)->request->holder != HOLDER_TIMED)
		return fail(error, ERROR_INVALID, "lease %s ends with its processes", id);
	if (!holding_keep(holding, error))
		return false;
	connection_answer(connection, json_object());
	return true;
}

bool op_join(Broker *broker, Connection *connection, GError **error)
{
	const char *id = NULL;
	Holding *holding = NULL;

	if (!DECODE(connection, error, "s:s", "lease", &id) ||
	    !(holding = op_find_own(broker, connection, id, error)))
		return false;
	if (holding_lease(holding)->request->assignment)
		return fail(error, ERROR_IMPOSSIBLE, "lease %s is %s's; enter it through that", id,
			    holder_name(holding_lease(holding)->request->holder));
	if (holding_lease(holding)->request->container)
		return fail(error, ERROR_IMPOSSIBLE,
			    "lease %s is a container's; enter that with its engine's 'exec'", id);
	g_autoptr(Caller) caller = caller_new(broker, connection, error);
	const Holding *around = caller ? holding_around(broker, caller) : NULL;

	if (around && around != holding)
		return fail(error, ERROR_IMPOSSIBLE,
			    "this is already inside lease " LEASE_ID
			    "; enter lease %s from outside",
			    holding_lease(around)->id, id);
	if (caller)
		delivery_start(broker, holding, DELIVER_TO_JOINER, connection, caller);
	return caller;
}

/*
 * Its time in all. One that named none was given its tenant's limit, which may have changed since.
 */
static gint64 length_of(const Lease *lease)
{
	const Now now = now_read();
	const gint64 measured =
		MAX(now.wall - lease->granted_at + lease->deadline - now.monotonic, 0);

	return lease->request->time ?: (measured + SECOND / 2) / SECOND * SECOND;
}

/* The tenant that its request would have today, which may be NULL. */
static bool find_tenant(const Broker *broker, const Connection *connection, const Request *request,
			const Tenant **tenant, GError **error)
{
	g_autoptr(json_t) terms = request_to_json(request);
	g_autoptr(Request) again = request_from_json(terms, NULL) ?: request_new();

	again->asker = person_copy(request->asker);
	text_set(&again->as_tenant, broker->policy->tenants ? request->tenant : NULL);
	op_identify_people(broker, connection, again);
	if (!rights_assign_tenant(broker->policy, again, error))
		return false;
	*tenant = policy_tenant(broker->policy, again->tenant);
	return true;
}

/* One that was let past a waiter because it would be brief must not keep them out now. */
static bool check_extension(const Broker *broker, const Connection *connection, const Lease *lease,
			    gint64 length, GError **error)
{
	const Tenant *tenant = NULL;

	if (connection_uid(connection) == 0)
		return true;
	if (!find_tenant(broker, connection, lease->request, &tenant, error))
		return false;
	g_autofree char *limit =
		tenant && tenant->max_time ? duration_format(tenant->max_time) : NULL;
	g_autofree char *so_far = duration_format(length_of(lease));

	if (limit && length > tenant->max_time)
		return fail(error, ERROR_DENIED,
			    "a lease of %s lasts at most %s, and this one has %s already",
			    tenant->name, limit, so_far);
	return !queue_wants(broker->queue, lease, lease->request->asked_at) ||
	       fail(error, ERROR_BUSY,
		    "someone who asked earlier waits for its GPUs; see 'gpuward status'");
}

bool op_extend(Broker *broker, Connection *connection, GError **error)
{
	json_t *length_ms = NULL;
	const char *id = NULL;
	Holding *holding = NULL;
	gint64 length = 0;

	if (!DECODE(connection, error, "s:s, s?o", "lease", &id, "length-ms", &length_ms) ||
	    !op_read_duration(length_ms, "length-ms", &length, error) ||
	    !(holding = op_find_own(broker, connection, id, error)))
		return false;
	const Lease *lease = holding_lease(holding);

	if (lease->end_reason)
		return fail(error, ERROR_ENDED, "lease %s is ending (%s)", id, lease->end_reason);
	if (lease->deadline == FOREVER)
		return fail(error, ERROR_IMPOSSIBLE, "lease %s has no time limit", id);
	const gint64 added = length - length_of(lease);
	g_autofree char *more = duration_format(added);

	if (added > 0 && (!check_extension(broker, connection, lease, length, error) ||
			  !holding_lengthen(holding, length, added, error)))
		return fail_within(error, "cannot extend lease %s", id);
	if (added > 0)
		say("lease %s: extended by %s", id, more);
	connection_answer(connection,
			  json_pack("{s:o, s:I}", "lease",
				    broker_show_lease(broker, lease, connection_uid(connection),
						      gate_is_shut(broker->gate)),
				    "length-ms", (json_int_t)(length_of(lease) / MILLISECOND)));
	broker_changed(broker);
	return true;
}

bool op_release(Broker *broker, Connection *connection, GError **error)
{
	gint64 grace = LEASE_RELEASE_GRACE;
	json_t *grace_ms = NULL;
	const char *id = NULL;
	Holding *holding = NULL;

	if (!DECODE(connection, error, "s:s, s?o", "lease", &id, "grace-ms", &grace_ms) ||
	    !op_read_duration(grace_ms, "grace-ms", &grace, error) ||
	    !(holding = op_find_own(broker, connection, id, error)))
		return false;
	if (grace > LEASE_MAX_GRACE)
		return fail(error, ERROR_LIMIT, "the grace can be at most %dm",
			    (int)(LEASE_MAX_GRACE / G_TIME_SPAN_MINUTE));
	const Assignment *assignment = holding_lease(holding)->request->assignment;
	const char *allocation = assignment ? json_get_text(assignment->task, "allocation") : NULL;

	if (assignment && holding_lease(holding)->request->holder == HOLDER_SLURM &&
	    !op_check_administrator(connection, "", NULL))
		return fail(error, ERROR_DENIED,
			    "its job would run on; end lease %s with 'scancel %s'", id,
			    json_get_text(assignment->task, "job") ?: "");
	if (allocation && bulletin_is_followed(broker->bulletin))
		return fail(error, ERROR_IMPOSSIBLE,
			    "its task would run on; end lease %s with 'nomad alloc stop %s'", id,
			    allocation);
	holding_end(holding, END_RELEASED, grace, connection);
	return true;
}
