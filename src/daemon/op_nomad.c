/*
 * The operations of Nomad's plugin. Nomad picks the GPUs, so all that the daemon can do is agree or
 * refuse.
 */
#include "base/array.h"
#include "base/text.h"
#include "core/offer.h"
#include "core/rights.h"
#include "core/succession.h"
#include "daemon/assign.h"
#include "daemon/delivery.h"
#include "daemon/op.h"
#include "daemon/sharing_state.h"
#include "daemon/waiter.h"

#define DEED "speak for Nomad"

bool op_offers(Broker *broker, Connection *connection, GError **error)
{
	json_t *patience_ms = NULL, *mps = NULL;
	const char *seen = NULL;
	gint64 patience = 0;

	if (!DECODE(connection, error, "s?s, s?o, s?o", "seen", &seen, "patience-ms", &patience_ms,
		    "mps", &mps) ||
	    !op_read_duration(patience_ms, "patience-ms", &patience, error) ||
	    !op_check_administrator(connection, DEED, error) ||
	    !bulletin_set_mps(broker->bulletin, mps, error))
		return false;
	sharing_refresh(broker);
	bulletin_answer(broker->bulletin, connection, seen, g_get_monotonic_time() + patience);
	return true;
}

/* Spelt out, a share is refused by a tenant's limits, and not cut down to them. */
static void ask_as_offered(Request *request, const Gpu *gpu)
{
	const gint64 size = gpu->memory_bytes == UNKNOWN ? MEMORY_ANY : sharing_usual_size(gpu);

	request->compute = MIN(request->compute ?: 100, offer_compute(gpu));
	g_array_append_val(request->memory, size);
}

static bool read_gpus(const Broker *broker, Request *request, GError **error)
{
	const GPtrArray *ids = request->assignment->gpus;
	unsigned found = 0;

	request->count = ids->len;
	array_foreach(const Gpu, gpu, broker->pool->inventory->gpus) {
		if (!texts_have(ids, gpu->id))
			continue;
		found++;
		if (request->shared && gpu_is_shareable(gpu))
			ask_as_offered(request, gpu);
	}
	return (found > 0 && found == ids->len) ||
	       fail(error, ERROR_IMPOSSIBLE,
		    "the request is not for distinct GPUs that this host has");
}

static bool read_runner(const Broker *broker, const char *user, Assignment *assignment,
			GError **error)
{
	person_free(assignment->runner);
	assignment->runner = people_by_name_or_number(broker->people, user);
	return assignment->runner->uid != NO_ACCOUNT ||
	       fail(error, ERROR_IMPOSSIBLE,
		    "an MPS server needs to know the task's user, and this host has no '%s'; give it as a number",
		    user);
}

/* A namespace stands as the user. */
static void name_task(Request *request, json_t *task)
{
	g_autofree char *user = g_strjoin(":", "nomad", json_get_text(task, "namespace"), NULL);
	g_autofree char *command = g_strjoin(" ", json_get_text(task, "job") ?: "(unknown)",
					     json_get_text(task, "name"), NULL);

	json_incref(task);
	json_decref(request->assignment->task);
	request->assignment->task = task;
	request->user = request->user ?: person_new(NO_ACCOUNT, user);
	g_free(request->command);
	request->command = text_shorten(command, REQUEST_MAX_COMMAND);
}

static Holding *find_nomad_s(const Broker *broker, const char *id, GError **error)
{
	Holding *holding = holding_find(broker, id, error);

	if (!holding || holding_lease(holding)->request->holder == HOLDER_NOMAD)
		return holding;
	fail(error, ERROR_INVALID, "lease %s is not Nomad's", id);
	return NULL;
}

static bool check_labels(const Broker *broker, const Request *request, GError **error)
{
	const Tenant *tenant = policy_tenant(broker->policy, request->tenant);

	array_foreach(const Gpu, gpu, broker->pool->inventory->gpus)
		if (tenant && tenant->labels->len > 0 &&
		    texts_have(request->assignment->gpus, gpu->id) &&
		    !labels_include_gpu(tenant->labels, gpu))
			return fail(
				error, ERROR_DENIED,
				"%s has no label of the tenant %s; steer the job by ${device.attr.labels}",
				gpu->id, tenant->name);
	return true;
}

static GPtrArray *list_old(const Broker *broker, json_t *ids)
{
	GPtrArray *old = g_ptr_array_new();

	json_each(id, ids) {
		const Holding *holding = find_nomad_s(broker, json_string_value(id) ?: "", NULL);

		if (holding && !g_ptr_array_find(old, holding_lease(holding), NULL))
			g_ptr_array_add(old, holding_lease(holding));
	}
	return old;
}

/*
 * One that runs already has its GPUs whatever the policy or a drain says, and had better be in the
 * ledger.
 */
static Holding *admit(Broker *broker, Request *request, json_t *old_ids, GError **error)
{
	g_autoptr(Request) taken = request;
	const bool running = request->assignment->running;
	const bool allowed =
		rights_assign_tenant(broker->policy, request, running ? NULL : error) &&
		check_labels(broker, request, running ? NULL : error);

	g_autoptr(GPtrArray) old = list_old(broker, old_ids);

	if (running && !(allowed && succession_admits(broker->queue, old, request)))
		text_set(&request->tenant, NULL);
	if (!allowed && !running)
		journal_refusal(broker->journal, request, *error);
	return allowed || running ? assign(broker, g_steal_pointer(&taken), old, error) : NULL;
}

bool op_reserve(Broker *broker, Connection *connection, GError **error)
{
	json_t *task = NULL, *old_ids = NULL, *mps = NULL, *gpus = NULL;
	int shared = false, running = false, contained = false, privileged = false;
	const char *token = NULL, *user = NULL;
	g_autoptr(Request) request = request_new();

	if (!DECODE(connection, error, "s:s, s:o, s:o, s?b, s?s, s?b, s?b, s?o, s?b, s?o", "token",
		    &token, "gpus", &gpus, "task", &task, "shared", &shared, "user", &user,
		    "contained", &contained, "privileged", &privileged, "instead-of", &old_ids,
		    "running", &running, "mps", &mps) ||
	    !op_check_administrator(connection, DEED, error) ||
	    !op_set_token(request, token, error) || !bulletin_set_mps(broker->bulletin, mps, error))
		return false;
	if (!json_is_object(task))
		return fail(error, ERROR_INVALID, "'task' must be an object");
	g_autoptr(json_t) packed = json_pack("{s:O, s:b, s:b}", "gpus", gpus, "contained",
					     contained, "privileged", privileged);

	precincts_check_caller(broker->precincts, HOLDER_NOMAD, connection);
	request->holder = HOLDER_NOMAD;
	request->assignment = assignment_unpack(packed);
	request->assignment->running = running;
	request->asker = op_identify(broker, connection);
	request->asked_at = g_get_real_time();
	request->shared = shared;
	name_task(request, task);
	sharing_refresh(broker);
	broker_catch_up(broker);
	waiters_serve(broker);
	Holding *earlier = holding_of_request(broker, request), *holding = earlier;

	if (!earlier && read_gpus(broker, request, error) &&
	    (!user || read_runner(broker, user, request->assignment, error)))
		holding = admit(broker, g_steal_pointer(&request), old_ids, error);
	if (holding)
		delivery_start(broker, holding, earlier ? DELIVER_AGAIN : DELIVER_NEW_LEASE,
			       connection, NULL);
	return holding;
}

bool op_name(Broker *broker, Connection *connection, GError **error)
{
	const char *id = NULL;
	Holding *holding = NULL;
	json_t *task = NULL;

	if (!DECODE(connection, error, "s:s, s:o", "lease", &id, "task", &task) ||
	    !op_check_administrator(connection, DEED, error) ||
	    !(holding = find_nomad_s(broker, id, error)))
		return false;
	if (!json_is_object(task))
		return fail(error, ERROR_INVALID, "'task' must be an object");
	name_task(holding_lease(holding)->request, task);
	if (!holding_save(holding, error))
		return false;
	broker_changed(broker);
	connection_answer(connection, json_object());
	return true;
}

bool op_vacate(Broker *broker, Connection *connection, GError **error)
{
	const char *id = NULL;
	Holding *holding = NULL;

	if (!DECODE(connection, error, "s:s", "lease", &id) ||
	    !op_check_administrator(connection, DEED, error) ||
	    !(holding = find_nomad_s(broker, id, error)))
		return false;
	holding_end(holding, END_FINISHED, LEASE_RELEASE_GRACE, connection);
	return true;
}
