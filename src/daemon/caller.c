#include "daemon/caller.h"

#include "wire/protocol.h"

/* Takes the process, which may be NULL. */
static Caller *locate(const Broker *broker, Process *process, GError **error)
{
	if (!process)
		return NULL;
	g_autoptr(Caller) caller = g_new0(Caller, 1);

	caller->process = process;
	if (broker->unconfined) {
		caller->tag = process_getenv(process, JOB_VARIABLE);
	} else if (!(caller->cgroup = process_cgroup(process))) {
		fail(error, ERROR_FAILED, "cannot read the cgroup of process %d", process->id.pid);
		return NULL;
	}
	return g_steal_pointer(&caller);
}

Caller *caller_new(const Broker *broker, const Connection *connection, GError **error)
{
	return locate(broker, process_of_peer(connection_fd(connection), error), error);
}

Caller *caller_of_pid(const Broker *broker, pid_t pid)
{
	return locate(broker, process_open(pid, NULL), NULL);
}

void caller_free(Caller *caller)
{
	process_unref(caller->process);
	g_free(caller->cgroup);
	g_free(caller->tag);
	g_free(caller);
}
