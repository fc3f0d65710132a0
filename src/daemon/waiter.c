#include "daemon/waiter.h"

#include "base/text.h"
#include "core/rights.h"
#include "daemon/delivery.h"
#include "daemon/op.h"

#define RETURN_GRACE (10 * SECOND)

struct Waiter {
	Broker *broker;
	Request *request;
	Connection *connection; /* NULL while its client has yet to come back */
	Process *process;	/* which is then watched instead */
	const Caller *caller;	/* only while it is being admitted */
	bool *gone;		/* likewise: set when it leaves */
	Watch timer, exit;
};

static Waiter *waiter_new(Broker *broker, Request *request)
{
	Waiter *waiter = g_new(Waiter, 1);

	*waiter = (Waiter){ .broker = broker, .request = request };
	g_hash_table_insert(broker->waiters, request, waiter);
	return waiter;
}

static Waiter *waiter_of(const Broker *broker, const Request *request)
{
	return g_hash_table_lookup(broker->waiters, request);
}

/* Frees the waiter and returns its request, which may still be in the queue. */
static Request *dissolve(Waiter *waiter)
{
	Request *request = waiter->request;

	if (waiter->gone)
		*waiter->gone = true;
	g_hash_table_remove(waiter->broker->waiters, request);
	g_queue_remove(&waiter->broker->restored, waiter);
	watch_clear(&waiter->timer);
	watch_clear(&waiter->exit);
	g_clear_pointer(&waiter->process, process_unref);
	g_free(waiter);
	return request;
}

void waiter_free(Waiter *waiter)
{
	queue_remove(waiter->broker->queue, waiter->request);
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
	journal_refusal(waiter->broker->journal, waiter->request, error);
	if (waiter->connection)
		connection_refuse(waiter->connection, error);
	withdraw(waiter);
}

static void grant(Waiter *waiter, const GPtrArray *gpus)
{
	Broker *broker = waiter->broker;
	Connection *connection = waiter->connection;
	g_autoptr(GError) error = NULL;
	/* The caller is looked at anew: it may have been moved to other limits while it waited. */
	g_autoptr(Caller) anew = waiter->caller ? NULL : caller_new(broker, connection, &error);
	const Caller *caller = waiter->caller ?: anew;

	if (!caller) {
		refuse(waiter, error);
		return;
	}
	Lease *lease = queue_grant(broker->queue, dissolve(waiter), gpus, now_read());
	Holding *holding = holding_open(broker, lease, caller->process, &error);

	if (holding)
		delivery_start(broker, holding, DELIVER_NEW_LEASE, connection, caller);
	else
		connection_refuse(connection, error);
}

static void on_hold_over(void *broker)
{
	waiters_serve(broker);
}

/* One whose turn has come, and whose client is not back yet, is waited for. */
static void serve(Broker *broker)
{
	while (queue_length(broker->queue) > 0) {
		g_autoptr(GPtrArray) gpus = NULL;
		const Request *request = queue_next(broker->queue, g_get_monotonic_time(), &gpus);

		if (!request || !waiter_of(broker, request)->connection)
			break;
		grant(waiter_of(broker, request), gpus);
	}
	watch_time(&broker->hold_timer, queue_wakeup(broker->queue), on_hold_over, broker);
}

void waiters_serve(Broker *broker)
{
	if (queue_length(broker->queue) > 0 && survey_is_fresh(broker->survey))
		serve(broker);
}

typedef struct {
	Broker *broker;
	bool new_policy;
} Review;

/* We do not know the groups of a client that is not back yet. It is asked again when it is. */
static bool keeps(Request *request, void *data, GError **error)
{
	const Review *review = data;
	const Connection *connection = waiter_of(review->broker, request)->connection;

	if (!review->new_policy || !connection)
		return true;
	op_identify_people(review->broker, connection, request);
	return rights_assign_tenant(review->broker->policy, request, error);
}

static void refuse_request(Request *request, const GError *error, void *review)
{
	refuse(waiter_of(((Review *)review)->broker, request), error);
}

void waiters_review(Broker *broker, bool new_policy)
{
	queue_review(broker->queue, broker->policy,
		     &(QueueReview){ keeps, refuse_request, &(Review){ broker, new_policy } });
	for (Waiter *waiter;
	     broker->pool->inventory->listed && (waiter = g_queue_pop_head(&broker->restored));)
		if (!queue_add(broker->queue, waiter->request, NULL))
			withdraw(waiter);
}

static void refuse_as_busy(Waiter *waiter, const char *preface)
{
	g_autofree char *reason =
		queue_reason(waiter->broker->queue, waiter->request, g_get_monotonic_time());
	g_autoptr(GError) error = NULL;

	fail(&error, ERROR_BUSY, "%s: %s", preface, reason);
	refuse(waiter, error);
}

static void on_wait_over(void *data)
{
	Waiter *waiter = data;
	bool gone = false;

	waiter->gone = &gone;
	waiters_serve(waiter->broker);
	if (!gone)
		refuse_as_busy(waiter, "gave up waiting");
}

static void start_waiting(Waiter *waiter, gint64 until)
{
	g_autofree char *reason =
		queue_reason(waiter->broker->queue, waiter->request, g_get_monotonic_time());

	connection_hold(waiter->connection, withdraw, waiter);
	watch_time(&waiter->timer, until, on_wait_over, waiter);
	connection_notify(waiter->connection, reason);
	broker_changed(waiter->broker);
}

const Request *waiter_find(const Broker *broker, uid_t asker, const char *token)
{
	const Waiter *waiter = waiter_of(
		broker, &(Request){ .asker = &(Person){ asker }, .token = (char *)token });

	return waiter && waiter->connection ? waiter->request : NULL;
}

void waiter_restore(Broker *broker, Entry *entry)
{
	Waiter *waiter = waiter_new(broker, g_steal_pointer(&entry->request));

	g_queue_push_tail(&broker->restored, waiter);
	waiter->process = process_find(entry->asker);
	if (!waiter->process) {
		withdraw(waiter);
		return;
	}
	watch_fd(&waiter->exit, waiter->process->fd, G_IO_IN, withdraw, waiter);
}

static void start_grace(void *request, void *data, void *unused)
{
	Waiter *waiter = data;

	if (!waiter->connection && watch_due(&waiter->timer) == FOREVER)
		watch_time(&waiter->timer, g_get_monotonic_time() + RETURN_GRACE, withdraw, waiter);
}

void waiters_await_return(Broker *broker)
{
	g_hash_table_foreach(broker->waiters, start_grace, NULL);
}

static void come_back(Waiter *waiter, Connection *connection, gint64 until)
{
	if (waiter->connection)
		connection_close(waiter->connection);
	waiter->connection = connection;
	watch_clear(&waiter->exit);
	g_clear_pointer(&waiter->process, process_unref);
	start_waiting(waiter, until);
}

/* Before a newcomer hears that the GPUs are busy, we make sure that they still are. */
static bool serve_newcomer(Waiter *waiter, const Caller *caller)
{
	Broker *broker = waiter->broker;
	bool gone = false;

	waiter->caller = caller;
	waiter->gone = &gone;
	serve(broker);
	if (!gone) {
		broker_catch_up(broker);
		serve(broker);
	}
	if (!gone) {
		waiter->caller = NULL;
		waiter->gone = NULL;
	}
	return gone;
}

static bool check_not_nested(const Lease *around, Holder holder, GError **error)
{
	return !around || holder != HOLDER_PROCESS ||
	       fail(error, ERROR_IMPOSSIBLE,
		    "this is already inside lease " LEASE_ID
		    ", which has %u GPU%s; run the command "
		    "as it is, or ask for other GPUs from outside",
		    around->id, around->gpus->len, plural(around->gpus->len));
}

static void admit(Waiter *waiter, const Caller *caller, gint64 until)
{
	Broker *broker = waiter->broker;
	const Holding *around =
		holding_around(broker, caller) ?: holding_of_slurm_job(broker, caller);
	g_autofree char *inside =
		around ? g_strdup_printf("not waiting, because this is inside lease " LEASE_ID,
					 holding_lease(around)->id)
		       : NULL;
	g_autoptr(GError) error = NULL;

	if (!check_not_nested(around ? holding_lease(around) : NULL, waiter->request->holder,
			      &error) ||
	    !queue_add(broker->queue, waiter->request, &error)) {
		refuse(waiter, error);
		return;
	}
	if (serve_newcomer(waiter, caller))
		return;
	if (inside || until <= g_get_monotonic_time())
		refuse_as_busy(waiter, inside ?: "the GPUs are busy");
	else if (!ledger_add_waiter(broker->ledger, waiter->request, caller->process->id, &error))
		refuse(waiter, error);
	else
		start_waiting(waiter, until);
}

void waiter_submit(Broker *broker, Connection *connection, Request *taken, gint64 wait)
{
	const gint64 until = wait == FOREVER ? FOREVER : connection_opened(connection) + wait;
	g_autoptr(Request) request = taken;
	g_autoptr(GError) error = NULL;
	g_autoptr(Caller) caller = caller_new(broker, connection, &error);
	Holding *holding = holding_of_request(broker, request);
	Waiter *waiter = waiter_of(broker, request);

	if (caller && holding) {
		delivery_start(broker, holding, DELIVER_NEW_LEASE, connection, caller);
		return;
	}
	const bool allowed = caller && rights_assign_tenant(broker->policy, request, &error);

	if (allowed && waiter && g_strcmp0(waiter->request->tenant, request->tenant) == 0 &&
	    !g_queue_find(&broker->restored, waiter)) {
		come_back(waiter, connection, until);
		return;
	}
	if (waiter && waiter->connection)
		connection_close(waiter->connection);
	if (waiter)
		withdraw(waiter);
	if (!allowed) {
		journal_refusal(broker->journal, request, error);
		connection_refuse(connection, error);
		return;
	}
	waiter = waiter_new(broker, g_steal_pointer(&request));
	waiter->connection = connection;
	admit(waiter, caller, until);
}
