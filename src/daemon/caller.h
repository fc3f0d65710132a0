/* The process at the other end of a connection, and where it stands. */
#pragma once

#include "daemon/broker.h"

typedef struct {
	Process *process;
	char *cgroup; /* where jobs are confined */
	char *tag;    /* where they are not: its JOB_VARIABLE, if it has one */
} Caller;

Caller *caller_new(const Broker *broker, const Connection *connection, GError **error);

/* Any process, as if it had called. */
Caller *caller_of_pid(const Broker *broker, pid_t pid);
void caller_free(Caller *caller);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Caller, caller_free)
