/* The operations on the host's GPUs. */
#include <unistd.h>

#include "base/array.h"
#include "base/text.h"
#include "core/queue.h"
#include "daemon/health.h"
#include "daemon/op.h"
#include "daemon/waiter.h"

enum {
	MAX_REASON = 256
};

bool op_list(Broker *broker, Connection *connection, GError **error)
{
	int topology = false;

	if (!DECODE(connection, error, "s?b", "topology", &topology))
		return false;
	connection_answer(connection, inventory_to_json(broker->pool->inventory, topology));
	return true;
}

/* A GPU, with the leases on it. */
static json_t *show_gpu(const Pool *pool, const Gpu *gpu, json_t *json)
{
	const Lease *lease = pool_holder(pool, gpu);

	json_object_set_new(json, "leases",
			    lease ? json_pack("[o]", json_sprintf(LEASE_ID, lease->id))
				  : json_array());
	return json;
}

bool op_status(Broker *broker, Connection *connection, GError **error)
{
	const uid_t viewer = connection_uid(connection);

	if (!DECODE(connection, error, ""))
		return false;
	broker_catch_up(broker);
	waiters_serve(broker);

	json_t *status = inventory_to_json(broker->pool->inventory, false), *leases = json_array();
	const Now now = now_read();

	array_foreach(const Lease, lease, broker->pool->leases)
		json_array_append_new(leases, lease_to_json(lease, viewer, now));
	array_foreach(const Gpu, gpu, broker->pool->inventory->gpus)
		show_gpu(broker->pool, gpu,
			 json_array_get(json_object_get(status, "gpus"), gpu->index));
	json_object_set_new(status, "leases", leases);
	json_object_set_new(status, "waiting", queue_to_json(&broker->queue, broker->pool, viewer));
	json_object_set_new(status, "unconfined-reason", json_text(broker->unconfined));
	connection_answer(connection, status);
	return true;
}

static bool check_administrator(const Connection *connection, GError **error)
{
	const uid_t uid = connection_uid(connection);

	return uid == 0 || uid == geteuid() ||
	       fail(error, ERROR_DENIED, "only root can take a GPU out of service or put it back");
}

static void answer_with_gpus(const Broker *broker, Connection *connection, const GPtrArray *gpus)
{
	json_t *list = json_array();

	for (unsigned i = 0; gpus && i < gpus->len; i++)
		json_array_append_new(
			list, show_gpu(broker->pool, gpus->pdata[i], gpu_to_json(gpus->pdata[i])));
	connection_answer(connection, json_pack("{s:o}", "gpus", list));
}

bool op_drain(Broker *broker, Connection *connection, GError **error)
{
	const char *name = NULL, *given = NULL;

	if (!DECODE(connection, error, "s:s, s?s", "gpu", &name, "reason", &given) ||
	    !check_administrator(connection, error))
		return false;
	g_autoptr(GPtrArray) gpus = inventory_find(broker->pool->inventory, name, error);
	g_autofree char *reason = given ? text_shorten(given, MAX_REASON) : NULL;

	if (!gpus || !health_drain(broker, gpus, reason, error))
		return false;
	answer_with_gpus(broker, connection, gpus);
	return true;
}

static void answer_resume(Broker *broker, Connection *connection)
{
	const char *name = json_get_text(connection_message(connection), "gpu");
	g_autoptr(GPtrArray) gpus = inventory_find(broker->pool->inventory, name, NULL);

	answer_with_gpus(broker, connection, gpus);
}

/* The GPU is looked at again before anyone is granted it, and the answer says what was found. */
bool op_resume(Broker *broker, Connection *connection, GError **error)
{
	const char *name = NULL;

	if (!DECODE(connection, error, "s:s", "gpu", &name) ||
	    !check_administrator(connection, error) || !health_resume(broker, name, error))
		return false;
	survey_renew(broker->survey);
	broker_when_surveyed(broker, connection, answer_resume, FOREVER);
	return true;
}
