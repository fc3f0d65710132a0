/* The simulated host's daemon, and the user's command. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* Returns once it listens. It logs beside its socket. */
bool children_start_daemon(const char *socket_path, pid_t *pid, GError **error);

/* Releases the leases that are left, which would outlive their host, and waits for its end. */
void children_stop_daemon(pid_t pid);

/* Returns the command's status as a shell would. Signals that are sent to us go on to it. */
int children_run(char **command);
