#include "daemon/handlers.h"

#include <pwd.h>

#include "base/array.h"
#include "core/queue.h"
#include "daemon/holding.h"
#include "daemon/waiter.h"
#include "host/probe.h"
#include "wire/protocol.h"

/* Every message has "version" and "op", which are checked first, and no key that we do not know. */
#define DECODE(connection, error, members, ...)                                                  \
	json_read(connection_message(connection), error, "{s:o, s:o, " members " !}", "version", \
		  &(json_t *){ NULL }, "op", &(json_t *){ NULL }, ##__VA_ARGS__)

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

static bool handle_list(Broker *broker, Connection *connection, GError **error)
{
	if (!DECODE(connection, error, ""))
		return false;
	connection_answer(connection, inventory_to_json(broker->pool->inventory));
	return true;
}

static bool handle_status(Broker *broker, Connection *connection, GError **error)
{
	const uid_t viewer = connection_uid(connection);

	if (!DECODE(connection, error, ""))
		return false;
	broker_catch_up(broker);
	waiters_serve(broker);

	json_t *status = inventory_to_json(broker->pool->inventory), *leases = json_array();
	const Now now = now_read();

	array_foreach(const Lease, lease, broker->pool->leases)
		json_array_append_new(leases, lease_to_json(lease, viewer, now));
	array_foreach(const Gpu, gpu, broker->pool->inventory->gpus) {
		const Lease *lease = pool_holder(broker->pool, gpu);

		json_object_set_new(
			json_array_get(json_object_get(status, "gpus"), gpu->index), "leases",
			lease ? json_pack("[o]", json_sprintf(LEASE_ID, lease->id)) : json_array());
	}
	json_object_set_new(status, "leases", leases);
	json_object_set_new(status, "waiting", queue_to_json(&broker->queue, broker->pool, viewer));
	json_object_set_new(status, "unconfined-reason", json_text(broker->unconfined));
	connection_answer(connection, status);
	return true;
}

static char *user_name(uid_t uid)
{
	const struct passwd *account = getpwuid(uid);

	return account ? g_strdup(account->pw_name) : g_strdup_printf("%u", uid);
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
	g_autoptr(Request) request = request_from_json(terms, error);

	if (!request)
		return false;
	if (!*token || strlen(token) > REQUEST_MAX_TOKEN)
		return fail(error, ERROR_INVALID, "'token' must have 1 to %d bytes",
			    REQUEST_MAX_TOKEN);
	if (holder == HOLDER_TIMED && !request->time)
		return fail(error, ERROR_INVALID,
			    "a lease that outlives a command needs 'time-ms'");
	request->holder = holder;
	request->uid = connection_uid(connection);
	request->user = user_name(request->uid);
	request->token = g_strdup(token);
	request->asked_at = g_get_real_time();
	waiter_submit(broker, connection, g_steal_pointer(&request),
		      wait == FOREVER ? FOREVER : g_get_monotonic_time() + wait);
	return true;
}

static bool handle_run(Broker *broker, Connection *connection, GError **error)
{
	return ask_for_lease(broker, connection, HOLDER_PROCESS, error);
}

static bool handle_acquire(Broker *broker, Connection *connection, GError **error)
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
	     id, request->user);
	return NULL;
}

static bool handle_keep(Broker *broker, Connection *connection, GError **error)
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

static bool handle_join(Broker *broker, Connection *connection, GError **error)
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
	json_t *result = caller ? holding_grant(holding, caller, error) : NULL;

	if (!result)
		return false;
	connection_answer(connection, result);
	return true;
}

static bool handle_release(Broker *broker, Connection *connection, GError **error)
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

typedef enum {
	NO_GPUS,
	KNOWN_GPUS, /* it gives a probe a moment, then makes do with what is known */
	FRESH_GPUS, /* it waits for the probe, and fails if the driver holds that for ever */
} Needs;

static const gint64 patience[] = {
	[KNOWN_GPUS] = 500 * MILLISECOND,
	[FRESH_GPUS] = 4 * PROBE_PATIENCE,
};

static const struct operation {
	const char *name;
	Needs needs;
	/* Answers or holds the connection if it succeeds. */
	bool (*handle)(Broker *broker, Connection *connection, GError **error);
} operations[] = {
	{ "list", FRESH_GPUS, handle_list },	{ "status", KNOWN_GPUS, handle_status },
	{ "run", FRESH_GPUS, handle_run },	{ "acquire", FRESH_GPUS, handle_acquire },
	{ "keep", NO_GPUS, handle_keep },	{ "join", FRESH_GPUS, handle_join },
	{ "release", NO_GPUS, handle_release },
};

static const struct operation *find_operation(const Connection *connection, GError **error)
{
	const json_t *message = connection_message(connection);
	const char *name = json_get_text(message, "op");

	if (json_get_number(message, "version") != PROTOCOL_VERSION) {
		fail(error, ERROR_VERSION, "this daemon speaks version %d of the protocol",
		     PROTOCOL_VERSION);
		return NULL;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(operations); i++)
		if (g_strcmp0(operations[i].name, name) == 0)
			return &operations[i];
	fail(error, ERROR_INVALID, "unknown operation '%s'", name ?: "");
	return NULL;
}

static void perform(Broker *broker, Connection *connection)
{
	g_autoptr(GError) error = NULL;
	const struct operation *operation = find_operation(connection, &error);

	if (operation && operation->needs == FRESH_GPUS && !survey_is_fresh(broker->survey))
		fail(&error, ERROR_FAILED,
		     "the GPUs have changed and their driver does not answer; see 'dmesg'");
	if (!operation || error || !operation->handle(broker, connection, &error))
		connection_refuse(connection, error);
}

void handlers_dispatch(Broker *broker, Connection *connection)
{
	const struct operation *operation = find_operation(connection, NULL);

	if (!operation || operation->needs == NO_GPUS)
		perform(broker, connection);
	else
		broker_when_surveyed(broker, connection, perform,
				     g_get_monotonic_time() + patience[operation->needs]);
}
