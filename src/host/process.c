#include "host/process.h"

#include <errno.h>
#include <grp.h>
#include <linux/nsfs.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/array.h"
#include "base/file.h"
#include "base/id_map.h"
#include "base/text.h"
#include "base/units.h"

#ifndef SO_PEERPIDFD
#define SO_PEERPIDFD 77 /* Linux 6.5 */
#endif

/* Fields of /proc/PID/stat, and columns of "Uid:" in /proc/PID/status. */
enum { STAT_PARENT = 4, STAT_STARTED = 22, STAT_ENVIRONMENT_END = 51 };
enum { REAL_UID, EFFECTIVE_UID };
enum { EXEC_TRIES = 200, EXEC_PAUSE_US = 250 };

static GString *read_entry(pid_t pid, const char *name)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
	autofd int fd = open(path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? NULL : fd_read_all(fd);
}

static gint64 read_stat(pid_t pid, int field)
{
	g_autoptr(GString) text = read_entry(pid, "stat");
	/* Field 2 is the program's name, in parentheses, and can hold anything. */
	const char *at = text ? strrchr(text->str, ')') : NULL;

	for (int passed = 2; at && passed < field; passed++)
		at = strchr(at + 1, ' ');
	return at ? g_ascii_strtoll(at, NULL, 10) : UNKNOWN;
}

/* The rest of the line that starts with `prefix`. */
static char *read_line(pid_t pid, const char *name, const char *prefix)
{
	g_autoptr(GString) text = read_entry(pid, name);

	return text ? text_after_prefix(text->str, prefix) : NULL;
}

static uid_t read_uid(pid_t pid, int column)
{
	g_autofree char *line = read_line(pid, "status", "Uid:");
	uid_t uid = -1;
	char *at = line;

	for (int i = 0; line && i <= column; i++)
		uid = g_ascii_strtoull(at, &at, 10);
	return uid;
}

/* Takes the descriptor. */
static Process *process_new(pid_t pid, int fd)
{
	Process *process = g_rc_box_new(Process);

	*process = (Process){ .id = { pid, read_stat(pid, STAT_STARTED) }, .fd = fd };
	return process;
}

Process *process_open(pid_t pid, GError **error)
{
	int fd = (int)syscall(SYS_pidfd_open, pid, 0);

	if (fd >= 0)
		return process_new(pid, fd);
	fail_errno(error, "cannot watch process %d%s", pid,
		   errno == ENOSYS ? " without Linux 5.3 or later" : "");
	return NULL;
}

Process *process_find(ProcessId id)
{
	g_autoptr(Process) process = id.pid > 0 ? process_open(id.pid, NULL) : NULL;

	if (!process || process->id.started != id.started || !process_is_alive(process))
		return NULL;
	return g_steal_pointer(&process);
}

Process *process_of_peer(int socket_fd, GError **error)
{
	struct ucred peer = { 0 };
	int fd = -1;

	getsockopt(socket_fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) });
	if (peer.pid == 0) {
		fail(error, ERROR_DENIED, "the caller is outside the daemon's PID namespace");
		return NULL;
	}
	const bool exact = getsockopt(socket_fd, SOL_SOCKET, SO_PEERPIDFD, &fd,
				      &(socklen_t){ sizeof(fd) }) == 0;

	if (!exact && errno != ENOPROTOOPT) {
		fail_errno(error, "cannot watch process %d", peer.pid);
		return NULL;
	}
	g_autoptr(Process) process =
		exact ? process_new(peer.pid, fd) : process_open(peer.pid, error);

	if (!process)
		return NULL;
	/*
	 * An older kernel gives only the number, which may have passed to someone else's process.
	 */
	if ((!exact && read_uid(peer.pid, EFFECTIVE_UID) != peer.uid) ||
	    !process_is_alive(process)) {
		fail(error, ERROR_DENIED, "process %d, which connected, has ended", peer.pid);
		return NULL;
	}
	return g_steal_pointer(&process);
}

Process *process_ref(Process *process)
{
	return g_rc_box_acquire(process);
}

static void process_clear(void *process)
{
	close_fd(&((Process *)process)->fd);
}

void process_unref(Process *process)
{
	g_rc_box_release_full(process, process_clear);
}

bool process_is_alive(const Process *process)
{
	return poll(&(struct pollfd){ process->fd, POLLIN, 0 }, 1, 0) <= 0;
}

bool process_equal(const Process *a, const Process *b)
{
	return a->id.pid == b->id.pid && a->id.started == b->id.started;
}

void process_signal(const Process *process, int number)
{
	syscall(SYS_pidfd_send_signal, process->fd, number, NULL, 0);
	syscall(SYS_pidfd_send_signal, process->fd, SIGCONT, NULL, 0);
}

char *process_cgroup(const Process *process)
{
	return read_line(process->id.pid, "cgroup", "0::");
}

uid_t process_uid(const Process *process)
{
	return read_uid(process->id.pid, REAL_UID);
}

char *process_name(const Process *process)
{
	return read_line(process->id.pid, "comm", "");
}

Process *process_parent(const Process *process)
{
	return process_open((pid_t)read_stat(process->id.pid, STAT_PARENT), NULL);
}

GPtrArray *process_children(const Process *process)
{
	g_autofree char *name = g_strdup_printf("task/%d/children", process->id.pid);
	g_autoptr(GString) text = read_entry(process->id.pid, name);
	g_auto(GStrv) pids = g_strsplit(text ? text->str : "", " ", -1);
	GPtrArray *children = array_new(process_unref);

	for (char **pid = pids; *pid; pid++) {
		g_autoptr(Process) child = process_open((pid_t)text_to_number(*pid), NULL);

		if (child && read_stat(child->id.pid, STAT_PARENT) == process->id.pid)
			g_ptr_array_add(children, g_steal_pointer(&child));
	}
	return children;
}

bool process_is_mps_server(const Process *process)
{
	g_autoptr(Process) parent = process_parent(process);
	g_autofree char *name = parent ? process_name(parent) : NULL;

	return name && g_str_has_prefix(name, "nvidia-cuda-mps") && process_uid(parent) == 0;
}

bool process_shares_our_pids(const Process *process)
{
	g_autofree char *numbers = read_line(process->id.pid, "status", "NSpid:");

	return numbers && text_to_number(g_strstrip(numbers)) == process->id.pid;
}

/* The one to ask is the outermost below ours, of which the kernel names no parent. */
static uid_t find_namespace_owner(const Process *process)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/ns/user", process->id.pid);
	autofd int space = open(path, O_RDONLY | O_CLOEXEC);
	uid_t owner = -1;

	for (int parent; (parent = ioctl(space, NS_GET_PARENT)) >= 0; space = parent) {
		ioctl(space, NS_GET_OWNER_UID, &owner);
		close(space);
	}
	return owner;
}

bool process_can_become(const Process *process, uid_t owner, uid_t uid)
{
	g_autoptr(GString) text = read_entry(process->id.pid, "uid_map");
	g_autoptr(json_t) mappings = id_map_parse(text ? text->str : "");

	return find_namespace_owner(process) == owner && id_map_has(mappings, uid);
}

bool process_belongs_to(const Process *process, uid_t uid)
{
	return (uid == 0 || process_uid(process) == uid || find_namespace_owner(process) == uid) &&
	       process_is_alive(process);
}

/* Users can name cgroups only in their own part of systemd's tree. */
bool process_is_scheduled(const Process *process, const char *allocation)
{
	g_autoptr(GString) cgroups = read_entry(process->id.pid, "cgroup");

	return cgroups && !strstr(cgroups->str, "/user.slice/") &&
	       (strstr(cgroups->str, "/docker") ||
		(allocation && strstr(cgroups->str, allocation)));
}

bool process_has_in_cgroups(const Process *process, const char *text)
{
	g_autoptr(GString) cgroups = read_entry(process->id.pid, "cgroup");

	return cgroups && strstr(cgroups->str, text);
}

static char *name_descriptor(pid_t pid, int fd)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/fd/%d", pid, fd);

	return g_file_read_link(path, NULL);
}

char *process_output_name(const Process *process)
{
	return name_descriptor(process->id.pid, STDERR_FILENO);
}

/* A program that has closed its standard error may have its data there. */
bool process_tell(const Process *process, const char *expected, const char *line)
{
	enum { NO_GROUP = 65534 };
	const uid_t uid = process_uid(process);
	autofd int fd = (int)syscall(SYS_pidfd_getfd, process->fd, STDERR_FILENO, 0);
	g_autofree char *name = name_descriptor(getpid(), fd);

	if (!name || uid == (uid_t)-1)
		return false;
	if (geteuid() == 0 && (setgroups(0, NULL) < 0 || setgid(NO_GROUP) < 0 || setuid(uid) < 0))
		return false;
	return ((expected ? g_str_equal(name, expected) : g_str_has_prefix(name, "pipe:")) ||
		isatty(fd)) &&
	       fd_write_all(fd, line, strlen(line));
}

/* In the middle of an exec the environment reads as empty. That lasts well under a millisecond. */
static GString *read_environment(const Process *process)
{
	const pid_t pid = process->id.pid;

	for (int try = 0; try < EXEC_TRIES && process_is_alive(process); try++) {
		g_autoptr(GString) text = read_entry(pid, "environ");

		if (!text || text->len > 0)
			return g_steal_pointer(&text);
		if (try > 0 && read_stat(pid, STAT_ENVIRONMENT_END) != 0)
			return read_entry(pid, "environ");
		g_usleep(EXEC_PAUSE_US);
	}
	return NULL;
}

char *process_getenv(const Process *process, const char *name)
{
	g_autoptr(GString) text = read_environment(process);
	g_autofree char *prefix = g_strconcat(name, "=", NULL);

	for (size_t at = 0; text && at < text->len; at += strlen(text->str + at) + 1)
		if (g_str_has_prefix(text->str + at, prefix))
			return g_strdup(text->str + at + strlen(prefix));
	return NULL;
}

char *process_getenv_inherited(const Process *process, const char *name)
{
	enum { MAX_ANCESTORS = 32 };
	char *value = process_getenv(process, name);
	pid_t pid = process->id.pid;

	for (int i = 0;
	     !value && i < MAX_ANCESTORS && (pid = (pid_t)read_stat(pid, STAT_PARENT)) > 1; i++) {
		g_autoptr(Process) ancestor = process_open(pid, NULL);

		value = ancestor ? process_getenv(ancestor, name) : NULL;
	}
	return value;
}
