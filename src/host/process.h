/* A process, held by a pidfd so that it is never taken for a later one with its number. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* Names one process for as long as the boot lasts. A pid of 0 names none. */
typedef struct {
	pid_t pid;
	gint64 started; /* in clock ticks */
} ProcessId;

typedef struct {
	ProcessId id;
	int fd; /* readable once the process has ended */
} Process;

Process *process_open(pid_t pid, GError **error);

/* NULL if it has ended. */
Process *process_find(ProcessId id);

/* The process that connected a Unix socket. Fails unless it still runs as the user it was. */
Process *process_of_peer(int socket_fd, GError **error);

Process *process_ref(Process *process);
void process_unref(Process *process);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Process, process_unref)

bool process_is_alive(const Process *process);
bool process_equal(const Process *a, const Process *b);

/* A stopped process is also continued, so that it can act on the signal. */
void process_signal(const Process *process, int number);

/* Its path in the cgroup v2 hierarchy, or NULL. */
char *process_cgroup(const Process *process);

/* Its real user, or -1. */
uid_t process_uid(const Process *process);

/*
 * Its program's name, which it can choose itself; or NULL. Unlike its arguments, this never blocks.
 */
char *process_name(const Process *process);

/* NULL if it has none. */
Process *process_parent(const Process *process);

/* Those of its main thread. */
GPtrArray *process_children(const Process *process);

/* Whether root's MPS control daemon started it. Anyone can take that name, but not as root. */
bool process_is_mps_server(const Process *process);

/* Whether the numbers that it gives processes are ours too. */
bool process_shares_our_pids(const Process *process);

/*
 * Whether it is in a cgroup of root's making that is named after a scheduler's allocation, which
 * may be NULL, or is a Docker container's.
 */
bool process_is_scheduled(const Process *process, const char *allocation);

/* Whether it lives in a user namespace of `owner`'s that has `uid` among its users. */
bool process_can_become(const Process *process, uid_t owner, uid_t uid);

/* Whether the path of its cgroup in any hierarchy has this text. */
bool process_has_in_cgroups(const Process *process, const char *text);

/* Whether a user could signal it: it is theirs, or lives in a user namespace of theirs. */
bool process_belongs_to(const Process *process, uid_t uid);

/* What its standard error leads to, or NULL. */
char *process_output_name(const Process *process);

/*
 * Writes a line to its standard error, as its user, if that is a terminal or still `expected`; with
 * NULL, a terminal or a pipe. It can block, and gives up our privileges for good, so it is for a
 * child. It needs Linux 5.6.
 */
bool process_tell(const Process *process, const char *expected, const char *line);

/* A variable of the environment that it started with, or NULL. */
char *process_getenv(const Process *process, const char *name);

/* The same, or failing that its nearest ancestor's. */
char *process_getenv_inherited(const Process *process, const char *name);
