#include "daemon/delivery.h"

#include "base/array.h"
#include "base/text.h"
#include "daemon/job.h"
#include "daemon/outfit.h"

#define NOTICEABLE (2 * SECOND)

/* The lease can end at any step, so it is known by its id. */
typedef struct {
	Broker *broker;
	gint64 lease, mark;
	DeliveryKind kind;
	Connection *connection;
	json_t *grant; /* once the lease is in effect */
	Watch notice;
} Delivery;

static void delivery_free(void *data)
{
	Delivery *delivery = data;

	g_queue_remove(&delivery->broker->deliveries, delivery);
	watch_clear(&delivery->notice);
	json_decref(delivery->grant);
	g_free(delivery);
}

/* CUDA would wait for the server's own user to finish, or go on without MPS. */
static bool check_user(const Lease *lease, uid_t uid, GError **error)
{
	const Seat *seat = lease->seat;

	return !seat || seat->uid == MPS_EVERYONE || seat->uid == uid ||
	       fail(error, ERROR_DENIED,
		    "the MPS server of lease " LEASE_ID " serves only %s; run the command as them",
		    lease->id, request_runner(lease->request)->name);
}

static json_t *grant_to(Holding *holding, const Caller *caller, GError **error)
{
	g_autoptr(Grant) grant = holding_grant(holding, caller, error);

	return grant ? holding_describe_grant(holding, grant, caller) : NULL;
}

/* `known` is NULL after a wait, in which the caller may have been moved to other limits. */
static json_t *put_into_effect(const Delivery *delivery, Holding *holding, const Caller *known,
			       GError **error)
{
	const Lease *lease = holding_lease(holding);

	if (lease->request->container)
		return outfit_grant(delivery->broker, holding, error);
	if (lease->request->assignment)
		return outfit_task(delivery->broker, holding, error);
	if (delivery->kind == DELIVER_NEW_LEASE && lease->request->holder != HOLDER_PROCESS)
		return grant_to(holding, NULL, error);
	if (!check_user(lease, connection_uid(delivery->connection), error))
		return NULL;
	g_autoptr(Caller) anew =
		known ? NULL : caller_new(delivery->broker, delivery->connection, error);

	return known || anew ? grant_to(holding, known ?: anew, error) : NULL;
}

/* Whether it can be answered. */
static bool prepare(Delivery *delivery, Holding *holding, const Caller *caller, GError **error)
{
	if (!holding)
		return fail(error, ERROR_ENDED,
			    "lease " LEASE_ID " ended while it was being prepared",
			    delivery->lease);
	if (!delivery->grant &&
	    (!supervisor_has_prepared(delivery->broker->supervisor, holding_lease(holding),
				      delivery->mark, error) ||
	     !(delivery->grant = put_into_effect(delivery, holding, caller, error))))
		return false;
	array_foreach(const Job, job, holding_jobs(holding))
		if (job->limiting)
			return false;
	return true;
}

static void answer(Delivery *delivery, const Lease *lease)
{
	const Broker *broker = delivery->broker;

	json_object_set_new(delivery->grant, "lease",
			    broker_show_lease(broker, lease, lease->request->asker->uid,
					      gate_is_shut(broker->gate)));
	connection_answer(delivery->connection, g_steal_pointer(&delivery->grant));
}

static void refuse(const Delivery *delivery, Holding *holding, const GError *error)
{
	if (delivery->kind == DELIVER_NEW_LEASE)
		say("lease " LEASE_ID ": %s", delivery->lease, error->message);
	if (delivery->kind == DELIVER_NEW_LEASE && !error_is(error, ERROR_ENDED))
		holding_end(holding, END_FAILED, LEASE_RELEASE_GRACE, NULL);
	connection_refuse(delivery->connection, error);
}

/* Returns true if it is over, and freed. */
static bool advance(Delivery *delivery, const Caller *caller)
{
	Broker *broker = delivery->broker;
	Holding *holding = holding_by_id(broker, delivery->lease);
	g_autoptr(GError) error = NULL;

	if (prepare(delivery, holding, caller, &error))
		answer(delivery, holding_lease(holding));
	else if (error)
		refuse(delivery, holding, error);
	else
		return false;
	delivery_free(delivery);
	broker_changed(broker);
	return true;
}

/* It looks again too, since a job that it waits for can end without a word. */
static void on_slow(void *data)
{
	Delivery *delivery = data;

	if (advance(delivery, NULL))
		return;
	connection_notify(delivery->connection, "MPS or the GPUs' driver is slow to answer");
	watch_time(&delivery->notice, g_get_monotonic_time() + NOTICEABLE, on_slow, delivery);
}

void delivery_start(Broker *broker, Holding *holding, DeliveryKind kind, Connection *connection,
		    const Caller *caller)
{
	const Lease *lease = holding_lease(holding);
	Delivery *delivery = g_new(Delivery, 1);

	*delivery = (Delivery){ broker, lease->id, .kind = kind, .connection = connection };
	if (kind == DELIVER_NOTHING)
		delivery->grant = json_object();
	else
		delivery->mark = supervisor_prepare(broker->supervisor, lease);
	/* The server runs as the lease's user, who may need an ACL entry to open the cards. */
	if (lease->seat && (kind == DELIVER_NEW_LEASE || kind == DELIVER_AGAIN))
		holding_follow_nodes(holding);
	if (advance(delivery, caller))
		return;
	g_queue_push_tail(&broker->deliveries, delivery);
	connection_hold(connection, delivery_free, delivery);
	watch_time(&delivery->notice, g_get_monotonic_time() + NOTICEABLE, on_slow, delivery);
	broker_changed(broker);
}

void deliveries_advance(Broker *broker)
{
	for (const GList *link = broker->deliveries.head, *next; link; link = next) {
		next = link->next;
		advance(link->data, NULL);
	}
}

void deliveries_drop(Broker *broker)
{
	while (!g_queue_is_empty(&broker->deliveries))
		delivery_free(g_queue_peek_head(&broker->deliveries));
}
