#include "daemon/waiter.h"

#include "base/text.h"
#include "core/placement.h"
#include "core/queue.h"
#include "daemon/holding.h"

#define RETURN_GRACE (10 * SECOND)

struct Waiter {
	Broker *broker;
	Request *request;
	GList link;		/* in the broker's queue */
	Connection *connection; /* NULL while its client has yet to come back */
	Process *process;	/* which is then watched instead */
	bool told_first;	/* it has heard its reason as the first in line */
	Watch timer, exit;
};

static Waiter *waiter_new(Broker *broker, Request *request)
{
	Waiter *waiter = g_new(Waiter, 1);

	*waiter = (Waiter){ .broker = broker, .request = request, .link.data = request };
	g_queue_push_tail_link(&broker->queue, &waiter->link);
	g_hash_table_insert(broker->waiters, request, waiter);
	return waiter;
}

/* Frees the waiter and returns its request. */
static Request *dissolve(Waiter *waiter)
{
	Request *request = waiter->request;

	g_queue_unlink(&waiter->broker->queue, &waiter->link);
	g_hash_table_remove(waiter->broker->waiters, request);
	watch_clear(&waiter->timer);
	watch_clear(&waiter->exit);
	g_clear_pointer(&waiter->process, process_unref);
	g_free(waiter);
	return request;
}

void waiter_free(Waiter *waiter)
{
	request_free(dissolve(waiter));
}

/* A row that cannot be removed is dropped at the next restart, when nobody comes back for it. */
static void withdraw(void *data)
{
	Waiter *waiter = data;
	Broker *broker = waiter->broker;

	ledger_remove_waiter(broker->ledger, waiter->request, NULL);
	waiter_free(waiter);
	broker_changed(broker);
}

static void refuse(Waiter *waiter, const GError *error)
{
	if (waiter->connection)
		connection_refuse(waiter->connection, error);
	withdraw(waiter);
}

/* Answers with the grant. A lease that cannot be put into effect is ended again. */
static void deliver(Broker *broker, Holding *holding, Connection *connection, const Caller *caller)
{
	const Lease *lease = holding_lease(holding);
	const bool runs = lease->request->holder == HOLDER_PROCESS;
	g_autoptr(GError) error = NULL;
	json_t *result = holding_grant(holding, runs ? caller : NULL, &error);

	if (result) {
		connection_answer(connection, result);
		say("lease " LEASE_ID ": %u GPU%s for %s", lease->id, lease->gpus->len,
		    plural(lease->gpus->len), lease->request->user);
		broker_changed(broker);
		return;
	}
	say("lease " LEASE_ID ": %s", lease->id, error->message);
	if (!error_is(error, ERROR_ENDED))
		holding_end(holding, END_FAILED, LEASE_RELEASE_GRACE, NULL);
	connection_refuse(connection, error);
}

/* Takes the request. */
static void grant(Broker *broker, Connection *connection, const Caller *caller, Request *request,
		  const GPtrArray *gpus)
{
	g_autoptr(GError) error = NULL;
	Holding *holding = holding_open(broker, &request, gpus, caller->process, &error);

	if (holding) {
		deliver(broker, holding, connection, caller);
		return;
	}
	connection_refuse(connection, error);
	request_free(request);
}

static GPtrArray *decide(const Waiter *waiter, GError **error)
{
	Broker *broker = waiter->broker;
	const int ahead = g_queue_link_index(&broker->queue, (GList *)&waiter->link);

	return queue_decide(&broker->queue, broker->pool, waiter->request, ahead, error);
}

static void tell_reason(Waiter *waiter)
{
	g_autoptr(GError) reason = NULL;
	g_autoptr(GPtrArray) gpus = decide(waiter, &reason);

	if (!gpus && error_is(reason, ERROR_BUSY))
		connection_notify(waiter->connection, reason->message);
	waiter->told_first =
		queue_first(&waiter->broker->queue, waiter->broker->pool) == waiter->request;
}

/* Returns true if the waiter has left the queue. */
static bool serve(Waiter *waiter)
{
	Broker *broker = waiter->broker;
	Connection *connection = waiter->connection;
	g_autoptr(GError) error = NULL;
	g_autoptr(GPtrArray) gpus = decide(waiter, &error);

	if (error_is(error, ERROR_BUSY)) {
		if (!waiter->told_first)
			tell_reason(waiter);
		return false;
	}
	/* The caller is looked at anew: it may have been moved to other limits while it waited. */
	g_autoptr(Caller) caller = gpus ? caller_new(broker, connection, &error) : NULL;

	if (caller)
		grant(broker, connection, caller, dissolve(waiter), gpus);
	else
		refuse(waiter, error);
	return true;
}

static Waiter *waiter_of(const Broker *broker, const Request *request)
{
	return request ? g_hash_table_lookup(broker->waiters, request) : NULL;
}

static void refuse_the_impossible(Broker *broker)
{
	for (const GList *link = broker->queue.head, *next; link; link = next) {
		g_autoptr(GError) error = NULL;

		next = link->next;
		if (!placement_possible(broker->pool, link->data, &error))
			refuse(waiter_of(broker, link->data), error);
	}
}

void waiters_serve(Broker *broker)
{
	if (!broker->queue.head || !survey_is_fresh(broker->survey))
		return;
	if (broker->gpus_changed)
		refuse_the_impossible(broker);
	broker->gpus_changed = false;
	for (Waiter *first; (first = waiter_of(broker, queue_first(&broker->queue, broker->pool)));)
		if (!first->connection || !serve(first))
			return;
}

static void on_wait_over(void *data)
{
	Waiter *waiter = data;
	g_autoptr(GError) reason = NULL;
	g_autoptr(GPtrArray) gpus = decide(waiter, &reason);
	g_autoptr(GError) error = NULL;

	if (gpus && survey_is_fresh(waiter->broker->survey)) {
		serve(waiter);
		broker_changed(waiter->broker);
		return;
	}
	fail(&error, ERROR_BUSY, "gave up waiting: %s",
	     reason ? reason->message : "the GPU driver is slow to answer");
	refuse(waiter, error);
}

static void attach(Waiter *waiter, Connection *connection, gint64 until)
{
	if (waiter->connection)
		connection_close(waiter->connection);
	waiter->connection = connection;
	watch_clear(&waiter->exit);
	g_clear_pointer(&waiter->process, process_unref);
	connection_hold(connection, withdraw, waiter);
	watch_time(&waiter->timer, until, on_wait_over, waiter);
	tell_reason(waiter);
}

void waiter_restore(Broker *broker, Entry *entry)
{
	Waiter *waiter = waiter_new(broker, g_steal_pointer(&entry->request));

	waiter->process = process_find(entry->asker);
	if (!waiter->process) {
		withdraw(waiter);
		return;
	}
	watch_fd(&waiter->exit, waiter->process->fd, G_IO_IN, withdraw, waiter);
	watch_time(&waiter->timer, g_get_monotonic_time() + RETURN_GRACE, withdraw, waiter);
}

/* A newcomer's GPUs. Before it hears that they are busy, we make sure that they still are. */
static GPtrArray *decide_newcomer(Broker *broker, const Request *request, GError **error)
{
	const GQueue *queue = &broker->queue;
	GPtrArray *gpus = queue_decide(queue, broker->pool, request, queue->length, NULL);

	if (gpus)
		return gpus;
	broker_catch_up(broker);
	waiters_serve(broker);
	return queue_decide(queue, broker->pool, request, queue->length, error);
}

static bool check_not_nested(const Lease *around, const Request *request, GError **error)
{
	return !around || request->holder != HOLDER_PROCESS ||
	       fail(error, ERROR_IMPOSSIBLE,
		    "this is already inside lease " LEASE_ID
		    ", which has %u GPU%s; run the command "
		    "as it is, or ask for other GPUs from outside",
		    around->id, around->gpus->len, plural(around->gpus->len));
}

/* Takes *request if it succeeds. */
static bool admit(Broker *broker, Connection *connection, const Caller *caller, Request **request,
		  gint64 until, GError **error)
{
	const Holding *around = holding_around(broker, caller);
	const gint64 around_id = around ? holding_lease(around)->id : 0;
	g_autoptr(GError) reason = NULL;

	if (!check_not_nested(around ? holding_lease(around) : NULL, *request, error))
		return false;
	g_autoptr(GPtrArray) gpus = decide_newcomer(broker, *request, &reason);

	if (gpus) {
		grant(broker, connection, caller, g_steal_pointer(request), gpus);
		return true;
	}
	if (!error_is(reason, ERROR_BUSY))
		return fail(error, reason->code, "%s", reason->message);
	if (around_id)
		return fail(error, ERROR_BUSY,
			    "not waiting, because this is inside lease " LEASE_ID ": %s", around_id,
			    reason->message);
	if (until <= g_get_monotonic_time())
		return fail(error, ERROR_BUSY, "the GPUs are busy: %s", reason->message);
	if (!ledger_add_waiter(broker->ledger, *request, caller->process->id, error))
		return false;
	attach(waiter_new(broker, g_steal_pointer(request)), connection, until);
	broker_changed(broker);
	return true;
}

void waiter_submit(Broker *broker, Connection *connection, Request *taken, gint64 until)
{
	g_autoptr(Request) request = taken;
	g_autoptr(GError) error = NULL;
	g_autoptr(Caller) caller = caller_new(broker, connection, &error);
	Holding *holding = holding_of_request(broker, request);
	Waiter *waiter = waiter_of(broker, request);

	if (caller && holding) {
		deliver(broker, holding, connection, caller);
	} else if (caller && waiter) {
		attach(waiter, connection, until);
		broker_changed(broker);
	} else if (!caller || !admit(broker, connection, caller, &request, until, &error)) {
		connection_refuse(connection, error);
	}
}
