/* The operations on leases. */

#include "daemon/delivery.h"
#include "daemon/op.h"
#include "daemon/waiter.h"

static bool read_duration(const json_t *value, const char *key, gint64 *duration, GError **error)
{
	const json_int_t milliseconds = json_integer_value(value);

	if (!value || json_is_null(value))
		return true;
	if (!json_is_integer(value) || milliseconds < 0 ||
	    milliseconds > DURATION_MAX / MILLISECOND)
		return fail(error, ERROR_INVALID, "'%s' must be 0 to %" G_GINT64_FORMAT, key,
			    DURATION_MAX / MILLISECOND);
	*duration = milliseconds * MILLISECOND;
	return true;
}

static bool ask_for_lease(Broker *broker, Connection *connection, Holder holder, GError **error)
{
	json_t *terms = NULL, *wait_ms = NULL;
	const char *token = NULL;
	gint64 wait = FOREVER;

	if (!DECODE(connection, error, "s:s, s:o, s?o", "token", &token, "request", &terms,
		    "wait-ms", &wait_ms) ||
	    !read_duration(wait_ms, "wait-ms", &wait, error))
		return false;
	g_autoptr(Request) request = op_read_request(broker, connection, terms, error);

	if (!request)
		return false;
	if (!*token || strlen(token) > REQUEST_MAX_TOKEN)
		return fail(error, ERROR_INVALID, "'token' must have 1 to %d bytes",
			    REQUEST_MAX_TOKEN);
	if (holder == HOLDER_TIMED && !request->time)
		return fail(error, ERROR_INVALID,
			    "a lease that outlives a command needs 'time-ms'");
	request->holder = holder;
	request->token = g_strdup(token);

	waiter_submit(broker, connection, g_steal_pointer(&request),
		      wait == FOREVER ? FOREVER : connection_opened(connection) + wait);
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

static Holding *find_own(const Broker *broker, const Connection *connection, const char *id,
			 GError **error)
{
	Holding *holding = holding_find(broker, id, error);
	const Request *request = holding ? holding_lease(holding)->request : NULL;

	if (!request || request_belongs_to(request, connection_uid(connection)))
		return holding;
	fail(error, ERROR_DENIED, "lease %s belongs to %s; only they and root can use or end it",
	     id, request->user->name);
	return NULL;
}

bool op_keep(Broker *broker, Connection *connection, GError **error)
{
	const char *id = NULL;
	Holding *holding = NULL;

	if (!DECODE(connection, error, "s:s", "lease", &id) ||
	    !(holding = find_own(broker, connection, id, error)))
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
	    !(holding = find_own(broker, connection, id, error)))
		return false;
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

bool op_release(Broker *broker, Connection *connection, GError **error)
{
	gint64 grace = LEASE_RELEASE_GRACE;
	json_t *grace_ms = NULL;
	const char *id = NULL;
	Holding *holding = NULL;

	if (!DECODE(connection, error, "s:s, s?o", "lease", &id, "grace-ms", &grace_ms) ||
	    !read_duration(grace_ms, "grace-ms", &grace, error) ||
	    !(holding = find_own(broker, connection, id, error)))
		return false;
	if (grace > LEASE_MAX_GRACE)
		return fail(error, ERROR_LIMIT, "the grace can be at most %dm",
			    (int)(LEASE_MAX_GRACE / G_TIME_SPAN_MINUTE));
	holding_end(holding, END_RELEASED, grace, connection);
	return true;
}
