/* Finding a lease: by its id, its request, its ticket, or one of its processes. */
#include "base/array.h"
#include "base/text.h"
#include "daemon/holding.h"
#include "daemon/job.h"

Holding *holding_by_id(const Broker *broker, gint64 id)
{
	return g_hash_table_lookup(broker->holdings, &id);
}

Holding *holding_find(const Broker *broker, const char *id, GError **error)
{
	gint64 number = 0;

	g_ascii_string_to_signed(id, 10, 1, G_MAXINT64, &number, NULL);
	Holding *holding = holding_by_id(broker, number);
	g_autofree char *reason = holding ? NULL : ledger_end_reason(broker->ledger, number);

	if (reason)
		fail(error, ERROR_ENDED, "lease %s has ended (%s)", id, reason);
	else if (!holding)
		fail(error, ERROR_NOT_FOUND, "there is no lease '%s'; see 'gpuward status'", id);
	return holding;
}

static gboolean is_for_request(void *id, void *holding, void *request)
{
	return request_equal(holding_lease(holding)->request, request);
}

Holding *holding_of_request(const Broker *broker, const Request *request)
{
	return g_hash_table_find(broker->holdings, is_for_request, (void *)request);
}

bool holding_has_inside(const Holding *holding, const Caller *caller)
{
	array_foreach(const Job, job, holding_jobs(holding))
		if (job->tracker->contains(job, caller))
			return true;
	return false;
}

bool holding_is_kept_alive_by(const Holding *holding, const Caller *caller)
{

	array_foreach(const Job, job, holding_jobs(holding))
		if (job->first && process_equal(job->first, caller->process))
			return true;
	return holding_has_inside(holding, caller);
}

static gboolean is_kept_alive_by(void *id, void *holding, void *caller)
{
	return holding_is_kept_alive_by(holding, caller);
}

Holding *holding_around(const Broker *broker, const Caller *caller)
{
	return g_hash_table_find(broker->holdings, is_kept_alive_by, (void *)caller);
}

static char *name_job_cgroup(const Lease *lease)
{
	return g_strconcat("/job_", json_get_text(lease->request->assignment->task, "job"), "/",
			   NULL);
}

Holding *holding_of_slurm_job(const Broker *broker, const Caller *caller)
{
	array_foreach(const Lease, lease, broker->pool->leases) {
		g_autofree char *part =
			lease->request->holder == HOLDER_SLURM ? name_job_cgroup(lease) : NULL;

		if (part && process_has_in_cgroups(caller->process, part))
			return holding_by_id(broker, lease->id);
	}
	return NULL;
}

/* Not all of these leases' processes are their jobs. */
static bool is_loosely_in(const Lease *lease, const Process *process, gint64 claim)
{
	const Request *request = lease->request;
	const uid_t uid = process_uid(process);
	g_autofree char *job = request->holder == HOLDER_SLURM ? name_job_cgroup(lease) : NULL;

	if (request->holder == HOLDER_NOMAD)
		return (claim == lease->id || !lease->shares) &&
		       process_is_scheduled(process,
					    json_get_text(request->assignment->task, "allocation"));
	if (job)
		return process_is_scheduled(process, job) ||
		       (uid == request->user->uid && claim == lease->id);
	return request->holder == HOLDER_TIMED && (claim == lease->id || !lease->shares) &&
	       (uid == request->user->uid || uid == request->asker->uid);
}

Holding *holding_of_occupant(const Broker *broker, const Gpu *gpu, const Caller *caller,
			     gint64 claim)
{
	const GPtrArray *leases = pool_holders(broker->pool, gpu);

	array_foreach(const Lease, lease, leases)
		if (holding_is_kept_alive_by(holding_by_id(broker, lease->id), caller))
			return holding_by_id(broker, lease->id);
	array_foreach(const Lease, lease, leases)
		if (is_loosely_in(lease, caller->process, claim))
			return holding_by_id(broker, lease->id);
	return NULL;
}

Holding *holding_of_pid(const Broker *broker, pid_t pid)
{
	g_autoptr(Caller) caller = caller_of_pid(broker, pid);

	return caller ? holding_around(broker, caller) : NULL;
}

Holding *holding_of_ticket(const Broker *broker, const Ticket *ticket, const char *container)
{
	array_foreach(const Lease, lease, broker->pool->leases) {
		const Container *own = lease->request->container;

		if (own && own->ticket == ticket->id && !lease->end_reason &&
		    (!ticket->standing || text_same(own->id, container)))
			return holding_by_id(broker, lease->id);
	}
	return NULL;
}
