/* Cgroups of the v2 hierarchy, on pure and hybrid hosts. Paths are as /proc/PID/cgroup has them. */
#pragma once

#include "host/process.h"

/* The root of the hierarchy, as a directory descriptor. Fails if it is absent or read-only. */
int cgroup_open_hierarchy(GError **error);

typedef struct {
	int hierarchy_fd; /* borrowed */
	char *path;
	int fd;
	gint64 id; /* unlike the path, this is never used again */
	int events_fd;
} Cgroup;

/* Never adopts a directory that exists already. */
Cgroup *cgroup_create(int hierarchy_fd, const char *path, GError **error);

/* NULL if there is no such cgroup. */
Cgroup *cgroup_open(int hierarchy_fd, const char *path);

void cgroup_free(Cgroup *cgroup);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Cgroup, cgroup_free)

/* Whether the cgroup at `path` is this one or lies below it. */
bool cgroup_contains(const Cgroup *cgroup, const char *path);

bool cgroup_admit(const Cgroup *cgroup, const Process *process, GError **error);

/* Moves a process up to the cgroup's parent. */
bool cgroup_expel(const Cgroup *cgroup, pid_t pid, GError **error);

/* Signals every process in it and below it. */
void cgroup_signal(const Cgroup *cgroup, int number);

/* If it has processes, events_fd polls with POLLPRI when that may have changed. */
bool cgroup_is_populated(Cgroup *cgroup);

/* Removes it, with all below it; unless cgroup_is_populated, and then it returns false. */
bool cgroup_remove_if_empty(Cgroup *cgroup);

/* Whether `test` holds for any cgroup of the hierarchy that has processes. */
bool cgroup_any_busy(int hierarchy_fd, bool (*test)(int cgroup_fd));
