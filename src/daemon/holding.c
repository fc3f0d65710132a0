#include "daemon/holding.h"

#include <signal.h>

#include "base/array.h"
#include "base/text.h"
#include "daemon/access.h"
#include "daemon/eviction.h"
#include "daemon/job.h"

/* Without cgroup.kill, a process that is being forked escapes one SIGKILL. */
#define KILL_AGAIN (1 * SECOND)

#define CLOSE_AGAIN (3 * SECOND)

struct Holding {
	Broker *broker;
	Lease *lease;
	ProcessId asker_id; /* none, once a timed lease is kept */
	Process *asker;	    /* NULL also when it has ended */
	bool firm;	    /* see holding_tie */
	GPtrArray *jobs;
	GPtrArray *listeners; /* Listener */
	Watch asker_exit, timer;
	Eviction eviction;
};

/* A client that waits for the lease to be over. */
typedef struct {
	Holding *holding;
	Connection *connection;
} Listener;

static void on_change(void *holding)
{
	holding_settle(holding);
}

static void on_time(void *data)
{
	Holding *holding = data;

	if (!holding->lease->end_reason) {
		holding_end(holding, END_EXPIRED, LEASE_EXPIRY_GRACE, NULL);
		return;
	}
	eviction_signal(&holding->eviction, SIGKILL);
	watch_time(&holding->timer, g_get_monotonic_time() + KILL_AGAIN, on_time, holding);
}

static void set_timer(Holding *holding)
{
	const Lease *lease = holding->lease;

	watch_time(&holding->timer, lease->end_reason ? lease->kill_at : lease->deadline, on_time,
		   holding);
}

/* Takes the lease and the process. */
static Holding *holding_new(Broker *broker, Lease *lease, ProcessId asker_id, Process *asker)
{
	Holding *holding = g_new(Holding, 1);

	*holding = (Holding){
		.broker = broker,
		.lease = lease,
		.asker_id = asker_id,
		.asker = asker,
		.jobs = array_new(job_free),
		.listeners = array_new(g_free),
		.eviction = { broker, holding },
	};
	g_hash_table_insert(broker->holdings, &lease->id, holding);
	queue_add_lease(broker->queue, lease);
	if (lease->request->assignment)
		precincts_review(broker->precincts);
	if (asker)
		watch_fd(&holding->asker_exit, asker->fd, G_IO_IN, on_change, holding);
	set_timer(holding);
	return holding;
}

static void drop_asker(Holding *holding)
{
	watch_clear(&holding->asker_exit);
	g_clear_pointer(&holding->asker, process_unref);
}

void holding_free(Holding *holding)
{
	g_hash_table_remove(holding->broker->holdings, &holding->lease->id);
	queue_remove_lease(holding->broker->queue, holding->lease);
	drop_asker(holding);
	watch_clear(&holding->timer);
	eviction_clear(&holding->eviction);
	g_ptr_array_unref(holding->jobs);
	g_ptr_array_unref(holding->listeners);
	lease_free(holding->lease);
	g_free(holding);
}

static void note_enforcement(Holding *holding)
{
	holding->lease->confined = holding->jobs->len > 0;
	array_foreach(const Job, job, holding->jobs)
		holding->lease->confined &= job->confined;
	/* Each job has a cap of its own, which is the lease's only if there is no other. */
	holding->lease->limited =
		holding->jobs->len == 1 && ((Job *)holding->jobs->pdata[0])->limited;
}

void holding_add_job(Holding *holding, Job *job)
{
	g_ptr_array_add(holding->jobs, job);
	job_watch(job, on_change, holding);
	note_enforcement(holding);
}

Holding *holding_open(Broker *broker, Lease *lease, Process *asker, GError **error)
{
	const ProcessId asker_id = asker ? asker->id : (ProcessId){ 0 };

	supervisor_place(broker->supervisor, lease);
	if (!ledger_add_lease(broker->ledger, lease, asker_id, error)) {
		lease_free(lease);
		return NULL;
	}
	supervisor_add(broker->supervisor, lease, false);
	journal_grant(broker->journal, lease);
	return holding_new(broker, lease, asker_id, asker ? process_ref(asker) : NULL);
}

bool holding_restore(Broker *broker, Entry *entry, GError **error)
{
	g_autoptr(GPtrArray) records = ledger_jobs(broker->ledger, entry->lease->id, error);

	if (!records)
		return false;
	Holding *holding = holding_new(broker, g_steal_pointer(&entry->lease), entry->asker,
				       process_find(entry->asker));

	array_foreach(JobRecord, record, records)
		holding_add_job(holding, job_restore(broker, holding->lease, record));
	supervisor_add(broker->supervisor, holding->lease, records->len > 0 || !entry->asker.pid);
	/* The last daemon may have died while MPS kept it from sending this. */
	if (holding->lease->seat && holding->lease->end_reason)
		eviction_signal(&holding->eviction, SIGTERM);
	return true;
}

Broker *holding_broker(const Holding *holding)
{
	return holding->broker;
}

Lease *holding_lease(const Holding *holding)
{
	return holding->lease;
}

const GPtrArray *holding_jobs(const Holding *holding)
{
	return holding->jobs;
}

bool holding_save(const Holding *holding, GError **error)
{
	return ledger_update_lease(holding->broker->ledger, holding->lease, holding->asker_id,
				   error);
}

void holding_note(Holding *holding, const char *format, ...)
{
	Lease *lease = holding->lease;

	g_free(lease->note);
	lease->note = FORMAT_ARGUMENTS(format);
	say("lease " LEASE_ID ": %s", lease->id, lease->note);
	holding_save(holding, NULL);
}

void holding_tell(Holding *holding, const char *format, ...)
{
	g_autofree char *text = FORMAT_ARGUMENTS(format), *printable = text_printable(text);
	g_autofree char *line =
		g_strdup_printf("gpuward: lease " LEASE_ID ": %s\n", holding->lease->id, printable);

	holding_note(holding, "%s", text);
	array_foreach(const Job, job, holding->jobs)
		job_tell(job, line);
}

bool holding_tie(Holding *holding, Process *process, bool firmly, GError **error)
{
	if (holding->firm && holding->asker && !firmly)
		return true;
	if (!ledger_update_lease(holding->broker->ledger, holding->lease, process->id, error))
		return false;
	drop_asker(holding);
	holding->asker_id = process->id;
	holding->asker = process_ref(process);
	holding->firm = firmly;
	watch_fd(&holding->asker_exit, process->fd, G_IO_IN, on_change, holding);
	return true;
}

bool holding_keep(Holding *holding, GError **error)
{
	const ProcessId nobody = { 0 };

	if (!ledger_update_lease(holding->broker->ledger, holding->lease, nobody, error))
		return false;
	holding->asker_id = nobody;
	drop_asker(holding);
	return true;
}

bool holding_lengthen(Holding *holding, gint64 length, gint64 added, GError **error)
{
	Lease *lease = holding->lease;
	const gint64 asked = lease->request->time;

	lease->request->time = length;
	lease->deadline += added;
	if (!holding_save(holding, error)) {
		lease->request->time = asked;
		lease->deadline -= added;
		return false;
	}
	set_timer(holding);
	return true;
}

void holding_evict(Holding *holding)
{
	eviction_signal(&holding->eviction, SIGKILL);
}

static void on_listener_hangup(void *data)
{
	Listener *listener = data;

	g_ptr_array_remove(listener->holding->listeners, listener);
}

void holding_end(Holding *holding, const char *reason, gint64 grace, Connection *listener)
{
	g_autoptr(GError) error = NULL;

	if (listener) {
		Listener *entry = g_memdup2(&(Listener){ holding, listener }, sizeof(Listener));

		g_ptr_array_add(holding->listeners, entry);
		connection_hold(listener, on_listener_hangup, entry);
	}
	/* The signal goes first: after a crash here, a second SIGTERM is kinder than none. */
	if (lease_begin_end(holding->lease, reason, g_get_monotonic_time() + grace))
		eviction_signal(&holding->eviction, SIGTERM);
	if (!holding_save(holding, &error))
		say("%s", error->message);
	set_timer(holding);
	holding_settle(holding);
}

static void close_lease(Holding *holding)
{
	Broker *broker = holding->broker;
	Lease *lease = holding->lease;
	const Container *container = lease->request->container;
	const bool scheduled = lease->request->assignment;
	const bool unused = lease->request->holder == HOLDER_TIMED || (container && !container->id);
	g_autoptr(GError) error = NULL;

	lease_begin_end(lease, unused ? END_ABANDONED : END_FINISHED, FOREVER);
	access_withdraw(broker, lease, NULL);
	if (!ledger_end_lease(broker->ledger, lease, g_get_real_time(), &error)) {
		/*
		 * The next daemon would bring the lease back, so its GPUs cannot go to another yet.
		 */
		fail_within(&error, "lease " LEASE_ID " will end when that can be recorded",
			    lease->id);
		say("%s", error->message);
		array_foreach(const Listener, listener, holding->listeners)
			connection_refuse(listener->connection, error);
		g_ptr_array_set_size(holding->listeners, 0);
		watch_time(&holding->timer, g_get_monotonic_time() + CLOSE_AGAIN, on_change,
			   holding);
		return;
	}
	journal_end(broker->journal, lease);
	array_foreach(const Listener, listener, holding->listeners)
		connection_answer(listener->connection, json_object());
	if (container)
		sweeper_expect(broker->sweeper);
	supervisor_remove(broker->supervisor, lease);
	holding_free(holding);
	if (scheduled)
		precincts_review(broker->precincts);
	lookout_suspect(broker->lookout);
	broker_changed(broker);
}

void holding_settle(Holding *holding)
{
	g_autoptr(GPtrArray) over = array_new(job_free);

	if (holding->asker && !process_is_alive(holding->asker))
		drop_asker(holding);
	for (unsigned i = holding->jobs->len; i-- > 0;)
		if (job_is_over(holding->jobs->pdata[i]))
			g_ptr_array_add(over, g_ptr_array_steal_index(holding->jobs, i));
	note_enforcement(holding);

	const bool asker_gone = holding->asker_id.pid && !holding->asker;

	if (holding->jobs->len == 0 && (holding->lease->end_reason || asker_gone)) {
		close_lease(holding);
		return;
	}
	/* A record that stays is harmless: it goes with the lease, or with the next restart. */
	array_foreach(const Job, job, over)
		ledger_remove_job(holding->broker->ledger, &job->record, NULL);
}
