/* A lease for a stray, of the GPUs that it is on already. */
#include "base/array.h"
#include "core/rights.h"
#include "core/succession.h"
#include "daemon/op.h"
#include "daemon/waiter.h"

#define PATIENCE (10 * SECOND) /* with a reading that is newer than the request */

/* Root's request is for the process's user, and counts against them. */
static Request *make_request(Broker *broker, const Connection *connection, const Process *process,
			     const GPtrArray *gpus, GError **error)
{
	const json_t *message = connection_message(connection);
	g_autoptr(Person) owner = people_by_uid(broker->people, process_uid(process), false);
	g_autoptr(json_t) terms = json_pack(
		"{s:o, s:O*, s:O*}", "command", json_text_take(process_name(process)), "time-ms",
		json_object_get(message, "time-ms"), "tenant", json_object_get(message, "tenant"));
	g_autoptr(Request) request = request_from_json(terms, error);

	if (!request || !op_set_token(request, json_get_text(message, "token"), error))
		return NULL;
	if (connection_uid(connection) == 0 && owner->uid != 0)
		request->for_user = g_strdup(owner->name);
	request->count = gpus->len;
	array_foreach(const Gpu, gpu, gpus)
		g_ptr_array_add(request->alternatives, g_strdup_printf("id == '%s'", gpu->id));
	op_renew_request(broker, connection, request);
	return g_steal_pointer(&request);
}

static Holding *open_lease(Broker *broker, const Connection *connection, Process *process,
			   const GPtrArray *gpus, GError **error)
{
	g_autoptr(GPtrArray) requests = array_new(request_free), none = g_ptr_array_new(),
			     leases = NULL;
	Request *request = make_request(broker, connection, process, gpus, error);
	const Request *culprit = NULL;

	if (!request)
		return NULL;
	g_ptr_array_add(requests, request);
	if (rights_assign_tenant(broker->policy, request, error))
		leases = succession_plan(broker->queue, none, NULL, requests, now_read(), &culprit,
					 error);
	if (leases)
		return holding_open(broker, g_ptr_array_steal_index(leases, 0), process, error);
	journal_refusal(broker->journal, request, *error);
	return NULL;
}

/* A program's second process joins the lease that its first was given. */
static Holding *find_own(const Broker *broker, const Process *process, const GPtrArray *gpus)
{
	const Lease *lease = pool_holder(broker->pool, gpus->pdata[0]);
	bool fits = lease && !lease->shares && !lease->end_reason && !lease->request->assignment &&
		    !lease->request->container && lease->request->user->uid == process_uid(process);

	array_foreach(const Gpu, gpu, gpus)
		fits = fits && lease_covers(lease, gpu);
	return fits ? holding_by_id(broker, lease->id) : NULL;
}

static Holding *adopt(Broker *broker, const Connection *connection, const Caller *stray,
		      GError **error)
{
	g_autoptr(GPtrArray) gpus = strays_gpus_of(broker->strays, stray->process);
	Holding *around = holding_around(broker, stray);

	if (around && gpus->len == 0)
		return around;
	if (around)
		fail(error, ERROR_IMPOSSIBLE,
		     "it is in lease " LEASE_ID ", and on other GPUs than that has",
		     holding_lease(around)->id);
	else if (gpus->len == 0)
		fail(error, ERROR_NOT_FOUND, "it is not among the strays of 'gpuward status'");
	if (*error)
		return NULL;
	Holding *own = find_own(broker, stray->process, gpus);

	if (own && json_object_get(connection_message(connection), "time-ms")) {
		fail(error, ERROR_IMPOSSIBLE,
		     "it would join your lease " LEASE_ID
		     ", which keeps its own time; leave out --time",
		     holding_lease(own)->id);
		return NULL;
	}
	Holding *holding = own ?: open_lease(broker, connection, stray->process, gpus, error);
	g_autoptr(Grant) grant = holding ? holding_grant(holding, stray, error) : NULL;

	if (grant)
		strays_forget(broker->strays, stray->process);
	else if (holding && !own)
		holding_end(holding, END_FAILED, 0, NULL);
	return grant ? holding : NULL;
}

static Caller *find_process(const Broker *broker, const Connection *connection, GError **error)
{
	g_autoptr(Process) asker = process_of_peer(connection_fd(connection), error);
	g_autoptr(Caller) found =
		asker ? caller_of_pid(broker,
				      (pid_t)json_get_number(connection_message(connection), "pid"))
		      : NULL;

	if (!asker)
		return NULL;
	if (!process_shares_our_pids(asker))
		fail(error, ERROR_DENIED, "you are outside the daemon's PID namespace");
	else if (!found)
		fail(error, ERROR_NOT_FOUND, "there is no such process");
	else if (!process_belongs_to(found->process, connection_uid(connection)))
		fail(error, ERROR_DENIED, "only its user and root can");
	return *error ? NULL : g_steal_pointer(&found);
}

static void answer(Broker *broker, Connection *connection)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(Caller) stray = find_process(broker, connection, &error);

	broker_catch_up(broker);
	waiters_serve(broker);
	const Holding *holding = stray ? adopt(broker, connection, stray, &error) : NULL;

	if (holding) {
		connection_answer(connection,
				  json_pack("{s:o}", "lease",
					    broker_show_lease(broker, holding_lease(holding),
							      connection_uid(connection),
							      gate_is_shut(broker->gate))));
		broker_changed(broker);
		return;
	}
	fail_within(&error, "cannot adopt process %d",
		    (int)json_get_number(connection_message(connection), "pid"));
	connection_refuse(connection, error);
}

bool op_adopt(Broker *broker, Connection *connection, GError **error)
{
	const char *token = NULL, *tenant = NULL;
	json_t *time_ms = NULL;
	int pid = 0;

	if (!DECODE(connection, error, "s:s, s:i, s?o, s?s", "token", &token, "pid", &pid,
		    "time-ms", &time_ms, "tenant", &tenant))
		return false;
	gauges_when_read(broker->gauges, connection, answer, 0, PATIENCE);
	return true;
}
