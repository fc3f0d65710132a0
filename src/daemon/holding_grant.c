/* Putting a lease into effect: its nodes are opened to its user, and processes become its jobs. */
#include "base/array.h"
#include "base/text.h"
#include "daemon/access.h"
#include "daemon/holding.h"
#include "daemon/job.h"

static Grant *open_up(const Holding *holding, bool confined, GError **error)
{
	const Broker *broker = holding_broker(holding);
	const Lease *lease = holding_lease(holding);
	g_autoptr(Grant) grant = grant_new(lease, broker->pool->inventory, confined);

	if (lease->end_reason)
		fail(error, ERROR_ENDED, "lease " LEASE_ID " is ending (%s)", lease->id,
		     lease->end_reason);
	else if (grant_is_whole(lease, broker->pool->inventory, error) &&
		 access_grant(broker, lease, grant, error))
		return g_steal_pointer(&grant);
	return NULL;
}

Grant *holding_grant(Holding *holding, const Caller *caller, GError **error)
{
	Broker *broker = holding_broker(holding);
	const Lease *lease = holding_lease(holding);
	g_autoptr(Grant) grant = open_up(holding, caller && !broker->unconfined, error);

	if (!grant)
		return NULL;
	if (caller && !holding_has_inside(holding, caller)) {
		Job *job = job_start(broker, lease, caller, grant, error);

		if (!job)
			return NULL;
		holding_add_job(holding, job);
		job_limit(job);
		if (lease->request->holder == HOLDER_LAUNCHED &&
		    !holding_tie(holding, caller->process, false, error))
			return NULL;
	}
	return g_steal_pointer(&grant);
}

json_t *holding_describe_grant(const Holding *holding, const Grant *grant, bool to_job)
{
	const Broker *broker = holding_broker(holding);
	const Lease *lease = holding_lease(holding);
	const Person *user = lease->request->user;
	json_t *result = grant_to_json(grant), *warnings = json_array();

	if (to_job && broker->unconfined)
		json_array_append_new(warnings,
				      json_sprintf("not confined, only variables are set: %s",
						   broker->unconfined));
	if (lease_is_capped(lease) && !watchdog_covers(broker->watchdog, lease))
		json_array_append_new(
			warnings,
			json_string(
				"the driver does not tell what each process uses, so no watchdog holds this share to its memory"));
	if (to_job && !lease->request->by_launcher && lease->seat &&
	    lease->seat->uid != MPS_EVERYONE && user->uid != NO_ACCOUNT &&
	    user->uid != lease->seat->uid)
		json_array_append_new(
			warnings,
			json_text_take(g_strdup_printf(
				"this share's MPS server is %s's, and a process that becomes %s runs outside it; for that, use 'acquire' and let them 'run --lease'",
				lease->request->asker->name, user->name)));
	if (!to_job && lease->request->holder == HOLDER_TIMED && gate_is_shut(broker->gate))
		json_array_append_new(
			warnings,
			json_sprintf(
				"this host has a fence, so its GPUs open only under 'gpuward run --lease " LEASE_ID
				"'",
				lease->id));
	strays_warn(broker->strays, lease, warnings);
	json_object_set_new(result, "warnings", warnings);
	return result;
}

bool holding_bind(Holding *holding, const Caller *first, uid_t engine, GError **error)
{
	g_autoptr(Grant) grant = open_up(holding, true, error);

	if (!grant)
		return false;
	if (!holding_is_kept_alive_by(holding, first)) {
		Job *job = job_of_container(holding_broker(holding), holding_lease(holding), first,
					    engine, grant, error);

		if (!job)
			return false;
		holding_add_job(holding, job);
		job_limit(job);
	}
	return holding_tie(holding, first->process, false, error);
}

bool holding_adopt(Holding *holding, pid_t pid)
{
	const Request *request = holding_lease(holding)->request;
	g_autoptr(Process) process = process_open(pid, NULL);
	const uid_t uid = process ? process_uid(process) : NO_ACCOUNT;

	if (uid == NO_ACCOUNT ||
	    !(request->holder == HOLDER_NOMAD
		      ? process_is_scheduled(process,
					     json_get_text(request->assignment->task, "allocation"))
		      : uid == request->user->uid || uid == request->asker->uid))
		return false;
	Job *job = job_adopt(holding_broker(holding), holding_lease(holding), process);

	if (job)
		holding_add_job(holding, job);
	return job;
}

static void check_layout(Holding *holding, const Job *job, const Grant *grant)
{
	static const char note[] =
		"the GPUs' nodes have changed since the container started; restart it to have the new ones";
	g_autofree char *layout = grant_layout(grant);

	if (job->record.layout && !g_str_equal(layout, job->record.layout) &&
	    !text_same(holding_lease(holding)->note, note))
		holding_tell(holding, "%s", note);
}

void holding_follow_nodes(Holding *holding)
{
	const Broker *broker = holding_broker(holding);
	const Lease *lease = holding_lease(holding);
	g_autoptr(Grant) grant = grant_new(lease, broker->pool->inventory, true);
	g_autoptr(GError) error = NULL;

	if (!grant_is_certain(lease, broker->pool->inventory))
		return;
	array_foreach(Job, job, holding_jobs(holding)) {
		if (job->tracker->regrant)
			job->tracker->regrant(job, grant, error ? NULL : &error);
		job_limit(job);
		check_layout(holding, job, grant);
	}
	access_withdraw(broker, lease, grant);
	access_grant(broker, lease, grant, error ? NULL : &error);
	if (error)
		say("lease " LEASE_ID ": %s", lease->id, error->message);
}
