/* The operations that show what is going on. */
#include "base/array.h"
#include "core/rights.h"
#include "daemon/op.h"
#include "daemon/sharing_state.h"
#include "daemon/waiter.h"

#define RECENT G_TIME_SPAN_DAY
#define STATUS_PATIENCE (500 * MILLISECOND) /* with the first readings */
#define READINGS_PATIENCE (2 * SECOND)

json_t *op_show_gpu(const Broker *broker, const Gpu *gpu)
{
	json_t *json = gpu_to_json(gpu), *ids = json_array();

	array_foreach(const Lease, lease, pool_holders(broker->pool, gpu))
		json_array_append_new(ids, json_sprintf(LEASE_ID, lease->id));
	json_object_set_new(json, "leases", ids);
	json_object_set_new(json, "sharing", sharing_to_json(broker, gpu));
	json_object_set_new(json, "readings", gauges_show(broker->gauges, gpu));
	json_object_set_new(json, "processes", census_show(broker->census, gpu));
	return json;
}

/* A lease of someone else's is shown as far as its GPUs are; NULL if none is. */
static json_t *show_lease(const Broker *broker, const Lease *lease, const Person *viewer,
			  const GPtrArray *visible, bool fenced)
{
	const bool all = rights_see_all(broker->policy, viewer) ||
			 request_belongs_to(lease->request, viewer->uid);
	g_autoptr(json_t) json = broker_show_lease(broker, lease, viewer->uid, fenced);
	json_t *gpus = json_object_get(json, "gpus");

	for (unsigned i = lease->gpus->len; !all && i-- > 0;) {
		bool seen = false;

		array_foreach(const Gpu, gpu, visible)
			seen |= gpu_ref_overlaps(lease->gpus->pdata[i], gpu);
		if (!seen)
			json_array_remove(gpus, i);
	}
	return json_array_size(gpus) > 0 ? g_steal_pointer(&json) : NULL;
}

static json_t *describe_host(const Broker *broker, const Person *viewer)
{
	const Pool *pool = broker->pool;
	g_autoptr(GPtrArray) visible = rights_visible_gpus(broker->policy, viewer, pool->inventory);
	json_t *gpus = json_array(), *leases = json_array(), *fence = gate_to_json(broker->gate);
	const bool sees_all = rights_see_all(broker->policy, viewer);
	const Now now = now_read();

	array_foreach(const Gpu, gpu, visible)
		json_array_append_new(gpus, op_show_gpu(broker, gpu));
	array_foreach(const Lease, lease, pool->leases)
		json_array_append_new(leases, show_lease(broker, lease, viewer, visible,
							 json_get_flag(fence, "up")));
	/* clang-format off */
	return json_pack("{s:o, s:o, s:b, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o}",
		"gpus", gpus,
		"warnings", json_texts(pool->inventory->warnings),
		"filtered", !sees_all,
		"leases", leases,
		"waiting", queue_to_json(broker->queue, viewer->uid, visible, now.monotonic),
		"strays", strays_to_json(broker->strays, visible),
		"ended", ledger_noted_ends(broker->ledger, viewer->uid, now.wall - RECENT),
		"fence", fence,
		"counters", sees_all ? journal_counters(broker->journal) : json_null(),
		"unconfined-reason", json_text(broker->unconfined),
		"policy-file", json_text(broker->policy_file->path));
	/* clang-format on */
}

static void answer_status(Broker *broker, Connection *connection)
{
	g_autoptr(Person) viewer = op_identify(broker, connection);

	broker_catch_up(broker);
	sharing_refresh(broker);
	waiters_serve(broker);
	connection_answer(connection, describe_host(broker, viewer));
}

bool op_status(Broker *broker, Connection *connection, GError **error)
{
	if (!DECODE(connection, error, ""))
		return false;
	gauges_when_read(broker->gauges, connection, answer_status, GAUGES_STALE, STATUS_PATIENCE);
	return true;
}

static void answer_readings(Broker *broker, Connection *connection)
{
	g_autoptr(Person) viewer = op_identify(broker, connection);
	g_autoptr(GPtrArray) visible =
		rights_visible_gpus(broker->policy, viewer, broker->pool->inventory);
	json_t *all = json_object();

	array_foreach(const Gpu, gpu, visible)
		json_object_set_new(all, gpu->id, gauges_show(broker->gauges, gpu));
	connection_answer(connection, json_pack("{s:o}", "readings", all));
}

bool op_readings(Broker *broker, Connection *connection, GError **error)
{
	if (!DECODE(connection, error, ""))
		return false;
	gauges_when_read(broker->gauges, connection, answer_readings, GAUGES_STALE,
			 READINGS_PATIENCE);
	return true;
}

bool op_place(Broker *broker, Connection *connection, GError **error)
{
	const char *token = NULL;

	if (!DECODE(connection, error, "s:s", "token", &token))
		return false;
	const Request *request = waiter_find(broker, connection_uid(connection), token);

	if (!request)
		return fail(error, ERROR_NOT_FOUND,
			    "no request of yours with that token is waiting");
	connection_answer(connection,
			  queue_place_to_json(broker->queue, request, g_get_monotonic_time()));
	return true;
}
