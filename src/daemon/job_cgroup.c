/*
 * A confined job. Its cgroup is a child of its caller's, so every limit that the caller was under
 * still holds, and the caller enters it only after the device filter is in effect.
 *
 * A container that has a cgroup of its own stays there. Its engine's filter lets it open what it
 * was given, and ours beside that keeps it from other GPUs even if it is privileged or rootless.
 */
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "daemon/job.h"
#include "host/device_program.h"

/* The kernel holds back some notifications, and drops them if systemd removes the cgroup first. */
#define RECHECK (1 * SECOND)

static GBytes *compile(const Broker *broker, const Grant *grant)
{
	return device_program_compile(broker->pool->inventory->majors, grant->open);
}

static bool confine(Job *job, const Caller *caller, const Grant *grant, GError **error)
{
	const Broker *broker = job->broker;
	g_autoptr(GBytes) program = compile(broker, grant);

	job->record.cgroup_id = job->cgroup->id;
	job->confined = device_filter_attach(broker->filters, job->cgroup->fd, program, error);
	return job->confined && ledger_put_job(broker->ledger, &job->record, error) &&
	       gate_admit_job(broker->gate, job->cgroup->id, error) &&
	       cgroup_admit(job->cgroup, caller->process, error);
}

static bool start(Job *job, const Caller *caller, Grant *grant, GError **error)
{
	const Broker *broker = job->broker;

	job->record.cgroup = g_build_filename(caller->cgroup, job->record.name, NULL);
	if (!ledger_put_job(broker->ledger, &job->record, error))
		return false;
	job->cgroup = cgroup_create(broker->hierarchy_fd, job->record.cgroup, error);
	if (job->cgroup && confine(job, caller, grant, error))
		return true;
	if (job->cgroup)
		cgroup_remove_if_empty(job->cgroup);
	return fail_within(error, "cannot confine the job");
}

/* An on-demand daemon that one of the job's processes started would keep the job alive for ever. */
static void step_outside(const Cgroup *cgroup)
{
	g_autoptr(Process) self = process_open(getpid(), NULL);
	g_autofree char *path = self ? process_cgroup(self) : NULL;
	g_autoptr(GError) error = NULL;

	if (cgroup_contains(cgroup, path) && !cgroup_expel(cgroup, getpid(), &error))
		say("%s", error->message);
}

static void restore(Job *job)
{
	g_autoptr(Cgroup) cgroup = cgroup_open(job->broker->hierarchy_fd, job->record.cgroup);

	if (cgroup && job->record.cgroup_id == 0) {
		/*
		 * The last daemon died while it made this. The caller is outside, and
		 * asks again.
		 */
		cgroup_remove_if_empty(cgroup);
	} else if (cgroup && job->record.cgroup_id == cgroup->id) {
		step_outside(cgroup);
		job->confined = device_filter_is_attached(cgroup->fd) &&
				gate_admit_job(job->broker->gate, cgroup->id, NULL);
		job->cgroup = g_steal_pointer(&cgroup);
	}
	if (job->record.cgroup_id == 0)
		g_clear_pointer(&job->first, process_unref);
}

static bool regrant(Job *job, const Grant *grant, GError **error)
{
	const Broker *broker = job->broker;
	g_autoptr(GBytes) program = compile(broker, grant);

	return !job->cgroup || !broker->filters ||
	       device_filter_replace(broker->filters, job->cgroup->fd, program, error);
}

static bool contains(const Job *job, const Caller *caller)
{
	return job->cgroup && cgroup_contains(job->cgroup, caller->cgroup);
}

static bool await_change(Job *job)
{
	watch_fd(&job->watch, job->cgroup->events_fd, G_IO_PRI | G_IO_ERR, job->on_change,
		 job->data);
	watch_time(&job->recheck, g_get_monotonic_time() + RECHECK, job->on_change, job->data);
	return true;
}

static bool lingers(Job *job)
{
	return job->cgroup && !cgroup_remove_if_empty(job->cgroup) && await_change(job);
}

static void signal_all(const Job *job, int number)
{
	g_autofree char *path = job->first ? process_cgroup(job->first) : NULL;

	if (job->cgroup)
		cgroup_signal(job->cgroup, number);
	/* The first process holds the lease even if it has had itself moved out. */
	if (job->first && !(job->cgroup && cgroup_contains(job->cgroup, path)))
		process_signal(job->first, number);
}

const Tracker cgroup_tracker = { start, restore, regrant, contains, lingers, signal_all };

/* Engines name it after the container. Root's daemon will kill what is in it, so the caller must be
 * able to. */
Cgroup *job_find_container_cgroup(const Broker *broker, const Caller *first, const char *id,
				  uid_t engine)
{
	enum { SHORTEST_ID = 12 };
	const char *name =
		first->cgroup && strlen(id) >= SHORTEST_ID ? strstr(first->cgroup, id) : NULL;
	g_autofree char *path =
		name ? g_strndup(first->cgroup, strchrnul(name, '/') - first->cgroup) : NULL;
	g_autoptr(Cgroup) cgroup = path && !g_str_has_prefix(path, "/../")
					   ? cgroup_open(broker->hierarchy_fd, path)
					   : NULL;
	struct stat facts;

	return cgroup && fstat(cgroup->fd, &facts) == 0 && (engine == 0 || facts.st_uid == engine)
		       ? g_steal_pointer(&cgroup)
		       : NULL;
}

static bool start_container(Job *job, const Caller *caller, Grant *grant, GError **error)
{
	const Broker *broker = job->broker;
	g_autoptr(GBytes) program = compile(broker, grant);

	job->record.cgroup = g_strdup(job->cgroup->path);
	job->record.cgroup_id = job->cgroup->id;
	job->confined = device_filter_replace(broker->filters, job->cgroup->fd, program, error);
	return job->confined ? ledger_put_job(broker->ledger, &job->record, error) &&
				       gate_admit_job(broker->gate, job->cgroup->id, error)
			     : fail_within(error, "cannot confine the container");
}

static bool container_lingers(Job *job)
{
	return job->cgroup && cgroup_is_populated(job->cgroup) && await_change(job);
}

/* As with an engine's own `stop`, it is for the first process to end the others in good order. */
static void signal_container(const Job *job, int number)
{
	if (job->first && number != SIGKILL)
		process_signal(job->first, number);
	else
		signal_all(job, number);
}

const Tracker container_tracker = { start_container, restore,		regrant,
				    contains,	     container_lingers, signal_container };
