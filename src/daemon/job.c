#include "daemon/job.h"

#include "wire/protocol.h"

static Job *job_new(Broker *broker, const Lease *lease, const Tracker *tracker)
{
	Job *job = g_new(Job, 1);

	*job = (Job){ .broker = broker,
		      .lease = lease,
		      .tracker = tracker,
		      .uid = lease->request->user->uid,
		      .asker_uid = lease->request->asker->uid };
	tally_add(broker->jobs_per_user, job->asker_uid);
	return job;
}

static Job *job_around(Broker *broker, const Lease *lease, const Tracker *tracker, Process *first,
		       GError **error)
{
	if (!tally_has_room(broker->jobs_per_user, lease->request->asker->uid, error))
		return NULL;
	Job *job = job_new(broker, lease, tracker);
	g_autofree char *unique = protocol_token();

	job->first = process_ref(first);
	job->record = (JobRecord){
		.lease = lease->id,
		.name = g_strdup_printf("gpuward-" LEASE_ID "-%s", lease->id, unique),
		.first = first->id,
	};
	return job;
}

/* Takes the job, which may be NULL. */
static Job *start(Job *taken, const Caller *caller, Grant *grant, GError **error)
{
	g_autoptr(Job) job = taken;

	if (!job)
		return NULL;
	job->output = job->lease->shares ? process_output_name(caller->process) : NULL;
	if (job->tracker->start(job, caller, grant, error))
		return g_steal_pointer(&job);
	gate_dismiss_job(job->broker->gate, job->record.cgroup_id);
	ledger_remove_job(job->broker->ledger, &job->record, NULL);
	return NULL;
}

static const Tracker *usual_tracker(const Broker *broker)
{
	return broker->unconfined ? &tag_tracker : &cgroup_tracker;
}

Job *job_start(Broker *broker, const Lease *lease, const Caller *caller, Grant *grant,
	       GError **error)
{
	return start(job_around(broker, lease, usual_tracker(broker), caller->process, error),
		     caller, grant, error);
}

Job *job_of_container(Broker *broker, const Lease *lease, const Caller *first, uid_t engine,
		      Grant *grant, GError **error)
{
	g_autoptr(Cgroup) own =
		job_find_container_cgroup(broker, first, lease->request->container->id, engine);
	Job *job = job_around(broker, lease, own ? &container_tracker : usual_tracker(broker),
			      first->process, error);

	if (job) {
		job->cgroup = g_steal_pointer(&own);
		job->record.layout = grant_layout(grant);
	}
	return start(job, first, grant, error);
}

Job *job_adopt(Broker *broker, const Lease *lease, Process *process)
{
	g_autoptr(Job) job = job_around(broker, lease, &tag_tracker, process, NULL);

	return job && ledger_put_job(broker->ledger, &job->record, NULL) ? g_steal_pointer(&job)
									 : NULL;
}

Job *job_restore(Broker *broker, const Lease *lease, JobRecord *record)
{
	const bool ours = record->cgroup && g_str_has_suffix(record->cgroup, record->name);
	Job *job = job_new(broker, lease,
			   ours		    ? &cgroup_tracker
			   : record->cgroup ? &container_tracker
					    : &tag_tracker);

	job->record = *record;
	*record = (JobRecord){ 0 };
	job->first = process_find(job->record.first);
	if (job->tracker->restore)
		job->tracker->restore(job);
	return job;
}

void job_free(Job *job)
{
	tally_remove(job->broker->jobs_per_user, job->asker_uid);
	watch_clear(&job->recheck);
	watch_clear(&job->watch);
	g_clear_pointer(&job->first, process_unref);
	g_clear_pointer(&job->witness, process_unref);
	g_clear_pointer(&job->cgroup, cgroup_free);
	g_clear_pointer(&job->limiting, task_cancel);
	g_free(job->output);
	g_free(job->directory);
	job_record_clear(&job->record);
	g_free(job);
}

void job_watch(Job *job, Callback on_change, void *data)
{
	job->on_change = on_change;
	job->data = data;
	if (job->first)
		watch_fd(&job->watch, job->first->fd, G_IO_IN, on_change, data);
}

bool job_is_over(Job *job)
{
	if (job->first && process_is_alive(job->first))
		return false;
	watch_clear(&job->watch);
	g_clear_pointer(&job->first, process_unref);
	if (job->tracker->lingers(job))
		return false;
	gate_dismiss_job(job->broker->gate, job->record.cgroup_id);
	return true;
}

void job_signal(const Job *job, int number)
{
	job->tracker->signal(job, number);
}

void job_tell(const Job *job, const char *line)
{
	if (job->first)
		task_tell(job->broker->host, job->first, job->output, line);
}
