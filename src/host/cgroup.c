#include "host/cgroup.h"

#include <errno.h>
#include <linux/magic.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"

static const char *below_root(const char *path)
{
	return path + strspn(path, "/");
}

/* In a container the mount can show more than the cgroup namespace, and every path would be off. */
static bool agrees_with_proc(int hierarchy_fd)
{
	g_autoptr(Process) self = process_open(getpid(), NULL);
	g_autofree char *path = self ? process_cgroup(self) : NULL;
	g_autofree char *procs = g_build_filename(path ?: "", "cgroup.procs", NULL);
	g_autofree char *text = file_read(hierarchy_fd, below_root(procs));
	g_auto(GStrv) pids = g_strsplit(text ?: "", "\n", -1);
	g_autofree char *own = g_strdup_printf("%d", getpid());

	return g_strv_contains((const char **)pids, own);
}

int cgroup_open_hierarchy(GError **error)
{
	static const char *const mounts[] = { "/sys/fs/cgroup", "/sys/fs/cgroup/unified" };

	for (size_t i = 0; i < G_N_ELEMENTS(mounts); i++) {
		autofd int fd = dir_open(AT_FDCWD, mounts[i]);
		struct statfs facts;

		if (fd < 0 || fstatfs(fd, &facts) < 0 || facts.f_type != CGROUP2_SUPER_MAGIC)
			continue;
		if (facts.f_flags & ST_RDONLY)
			fail(error, ERROR_FAILED, "%s is read-only", mounts[i]);
		else if (!agrees_with_proc(fd))
			fail(error, ERROR_FAILED, "%s belongs to another cgroup namespace",
			     mounts[i]);
		else
			return take_fd(&fd);
		return -1;
	}
	fail(error, ERROR_FAILED, "cgroup v2 is mounted at neither %s nor %s", mounts[0],
	     mounts[1]);
	return -1;
}

Cgroup *cgroup_create(int hierarchy_fd, const char *path, GError **error)
{
	/* This is how the kernel writes a cgroup that is outside our cgroup namespace. */
	if (g_str_has_prefix(path, "/../")) {
		fail(error, ERROR_DENIED, "the caller is outside the daemon's cgroup namespace");
		return NULL;
	}
	g_autoptr(Cgroup) cgroup = NULL;
	struct stat facts;

	if (mkdirat(hierarchy_fd, below_root(path), 0755) == 0)
		cgroup = cgroup_open(hierarchy_fd, path);
	if (!cgroup || fstat(cgroup->fd, &facts) < 0) {
		fail_errno(error, "cannot make cgroup %s", path);
		return NULL;
	}
	/* Whoever owns the parent can put a cgroup of their own in its place. */
	if (facts.st_uid != geteuid()) {
		fail(error, ERROR_DENIED, "cgroup %s was replaced as it was made", path);
		return NULL;
	}
	return g_steal_pointer(&cgroup);
}

Cgroup *cgroup_open(int hierarchy_fd, const char *path)
{
	autofd int fd = dir_open(hierarchy_fd, below_root(path));
	struct stat facts;

	if (fd < 0 || fstat(fd, &facts) < 0)
		return NULL;
	Cgroup *cgroup = g_new(Cgroup, 1);

	*cgroup = (Cgroup){
		.hierarchy_fd = hierarchy_fd,
		.path = g_strdup(path),
		.fd = take_fd(&fd),
		.id = (gint64)facts.st_ino,
		.events_fd = -1,
	};
	return cgroup;
}

void cgroup_free(Cgroup *cgroup)
{
	close_fd(&cgroup->fd);
	close_fd(&cgroup->events_fd);
	g_free(cgroup->path);
	g_free(cgroup);
}

bool cgroup_contains(const Cgroup *cgroup, const char *path)
{
	if (!path || !g_str_has_prefix(path, cgroup->path))
		return false;
	return path[strlen(cgroup->path)] == '\0' || path[strlen(cgroup->path)] == '/';
}

static bool move(const Cgroup *cgroup, const char *procs, pid_t pid, GError **error)
{
	g_autofree char *number = g_strdup_printf("%d", pid);

	return file_write(cgroup->fd, procs, number) ||
	       fail_errno(error, "cannot write process %d to %s/%s", pid, cgroup->path, procs);
}

bool cgroup_expel(const Cgroup *cgroup, pid_t pid, GError **error)
{
	return move(cgroup, "../cgroup.procs", pid, error);
}

bool cgroup_admit(const Cgroup *cgroup, const Process *process, GError **error)
{
	const pid_t pid = process->id.pid;

	/*
	 * The kernel takes a number. It was this process's throughout only if that is
	 * still alive.
	 */
	if (process_is_alive(process)) {
		if (!move(cgroup, "cgroup.procs", pid, error))
			return false;
		if (process_is_alive(process))
			return true;
		g_autofree char *members = file_read(cgroup->fd, "cgroup.procs");

		if (text_to_number(members) == pid)
			cgroup_expel(cgroup, pid, NULL);
	}
	return fail(error, ERROR_FAILED, "process %d has ended", pid);
}

/* Calls `visit` for each cgroup below `dir_fd`, deepest first. */
static void walk(int dir_fd, void (*visit)(int parent_fd, const char *name, void *data), void *data)
{
	g_autoptr(GPtrArray) names = dir_list(dir_fd, ".");

	array_foreach(const char, name, names) {
		autofd int child_fd = dir_open(dir_fd, name);

		if (child_fd >= 0) {
			walk(child_fd, visit, data);
			visit(dir_fd, name, data);
		}
	}
}

typedef struct {
	const Cgroup *cgroup;
	int number;
} Signal;

static void signal_members(int parent_fd, const char *name, void *data)
{
	const Signal *signal = data;
	g_autofree char *procs = g_build_filename(name, "cgroup.procs", NULL);
	g_autofree char *text = file_read(parent_fd, procs);
	g_auto(GStrv) pids = g_strsplit(text ?: "", "\n", -1);

	for (char **pid = pids; *pid; pid++) {
		g_autoptr(Process) member =
			process_open((pid_t)g_ascii_strtoll(*pid, NULL, 10), NULL);
		g_autofree char *path = member ? process_cgroup(member) : NULL;

		if (cgroup_contains(signal->cgroup, path))
			process_signal(member, signal->number);
	}
}

void cgroup_signal(const Cgroup *cgroup, int number)
{
	Signal signal = { cgroup, number };

	/* cgroup.kill, since Linux 5.14, also catches what is being forked. */
	if (number == SIGKILL && file_write(cgroup->fd, "cgroup.kill", "1"))
		return;
	signal_members(cgroup->fd, ".", &signal);
	walk(cgroup->fd, signal_members, &signal);
}

static void remove_child(int parent_fd, const char *name, void *data)
{
	unlinkat(parent_fd, name, AT_REMOVEDIR);
}

/* Reading also clears the poll. A cgroup that someone else has removed reads as ENODEV. */
bool cgroup_is_populated(Cgroup *cgroup)
{
	char text[128] = "";

	if (cgroup->events_fd < 0)
		cgroup->events_fd = openat(cgroup->fd, "cgroup.events", O_RDONLY | O_CLOEXEC);
	if (cgroup->events_fd < 0)
		return errno != ENOENT && errno != ENODEV;
	return pread(cgroup->events_fd, text, sizeof(text) - 1, 0) > 0 &&
	       strstr(text, "populated 1");
}

static bool remove_directory(const Cgroup *cgroup)
{
	return unlinkat(cgroup->hierarchy_fd, below_root(cgroup->path), AT_REMOVEDIR) == 0;
}

bool cgroup_remove_if_empty(Cgroup *cgroup)
{
	/* rmdir is the kernel's own verdict, and comes sooner than cgroup.events gives it. */
	if (remove_directory(cgroup))
		return true;
	if (cgroup_is_populated(cgroup))
		return false;
	walk(cgroup->fd, remove_child, NULL);
	remove_directory(cgroup);
	return true;
}

typedef struct {
	bool (*test)(int cgroup_fd);
	bool found;
} Search;

static void try_one(int parent_fd, const char *name, void *data)
{
	g_autoptr(Cgroup) cgroup = cgroup_open(parent_fd, name);
	Search *search = data;

	search->found |= cgroup && cgroup_is_populated(cgroup) && search->test(cgroup->fd);
}

bool cgroup_any_busy(int hierarchy_fd, bool (*test)(int cgroup_fd))
{
	Search search = { test };

	walk(hierarchy_fd, try_one, &search);
	return search.found;
}
