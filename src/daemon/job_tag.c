/*
 * An unconfined job. Without a cgroup, its processes are those of its user that started with its
 * name in JOB_VARIABLE. One that drops the variable is lost to it, unless it is the first.
 */
#include <sys/stat.h>

#include "base/array.h"
#include "base/file.h"
#include "daemon/job.h"
#include "wire/protocol.h"

/* A process that forks and exits while we look hands on to one that our list does not have. */
enum { MAX_LISTINGS = 8 };

static bool start(Job *job, const Caller *caller, Grant *grant, GError **error)
{
	json_object_set_new(grant->env, JOB_VARIABLE, json_string(job->record.name));
	return ledger_put_job(job->broker->ledger, &job->record, error);
}

static bool contains(const Job *job, const Caller *caller)
{
	return g_strcmp0(caller->tag, job->record.name) == 0;
}

static Process *open_if_member(const Job *job, int proc_fd, const char *name)
{
	struct stat facts;

	if (fstatat(proc_fd, name, &facts, 0) < 0 || (facts.st_uid != geteuid() && geteuid() != 0))
		return NULL;
	g_autoptr(Process) process = process_open((pid_t)g_ascii_strtoll(name, NULL, 10), NULL);

	if (!process || process->id.started < job->record.first.started)
		return NULL;
	g_autofree char *tag = process_getenv(process, JOB_VARIABLE);
	/* Root's daemon signals these, and must do so only to whom the user could. */
	const bool member = g_strcmp0(tag, job->record.name) == 0 &&
			    (job->uid == 0 || process_uid(process) == job->uid ||
			     process_uid(process) == job->asker_uid);

	return member && process_is_alive(process) ? g_steal_pointer(&process) : NULL;
}

static GPtrArray *find_members(const Job *job)
{
	g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	autofd int proc_fd = dir_open(AT_FDCWD, "/proc");
	GPtrArray *members = array_new(process_unref);
	bool news = true;

	for (int listing = 0; news && members->len == 0 && listing < MAX_LISTINGS; listing++) {
		g_autoptr(GPtrArray) names = dir_list(proc_fd, ".");

		news = false;
		array_foreach(const char, name, names) {
			if (!g_ascii_isdigit(*name) || !g_hash_table_add(seen, g_strdup(name)))
				continue;
			Process *member = open_if_member(job, proc_fd, name);

			news = true;
			if (member)
				g_ptr_array_add(members, member);
		}
	}
	return members;
}

static bool lingers(Job *job)
{
	if (!job->witness || !process_is_alive(job->witness)) {
		g_autoptr(GPtrArray) members = find_members(job);

		g_clear_pointer(&job->witness, process_unref);
		if (members->len == 0)
			return false;
		job->witness = process_ref(members->pdata[0]);
	}
	watch_fd(&job->watch, job->witness->fd, G_IO_IN, job->on_change, job->data);
	return true;
}

static void signal_all(const Job *job, int number)
{
	g_autoptr(GPtrArray) members = find_members(job);
	const Process *known = job->first ?: job->witness;

	if (known)
		process_signal(known, number);
	array_foreach(const Process, member, members)
		if (!known || !process_equal(member, known))
			process_signal(member, number);
}

const Tracker tag_tracker = {
	.start = start,
	.contains = contains,
	.lingers = lingers,
	.signal = signal_all,
};
