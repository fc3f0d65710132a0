#include "host/probe.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>

#include "base/array.h"
#include "base/file.h"
#include "host/discovery.h"

struct Probe {
	Process *child;
	int fd;
	GString *input;
	json_t *findings; /* the child's lines, merged */
	gint64 deadline;
	bool closed;
};

static void send_finding(json_t *finding, void *fd)
{
	g_autoptr(json_t) taken = finding;
	g_autoptr(GString) line = g_string_new(NULL);

	json_append_line(line, taken);
	if (!fd_write_all(*(int *)fd, line->str, line->len))
		_exit(EXIT_FAILURE);
}

/* A child that is stuck in the driver must not keep our sockets, locks or output open. */
static G_NORETURN void be_child(const char *root, int fd)
{
	const int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	sigset_t none;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	for (int standard = STDIN_FILENO; standard <= STDERR_FILENO; standard++)
		dup2(null, standard);
	close_other_fds(fd);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);

	const Host *host = host_open(root, NULL);

	if (host)
		discovery_run(host, send_finding, &fd);
	_exit(EXIT_SUCCESS);
}

Probe *probe_start(const Host *host, GError **error)
{
	int ends[2] = { -1, -1 };
	const pid_t pid = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
	autofd int read_end = ends[0];
	autofd int write_end = ends[1];

	if (pid < 0) {
		fail_errno(error, "cannot start looking for GPUs");
		return NULL;
	}
	if (pid == 0)
		be_child(host->root, write_end);
	Process *child = process_open(pid, error);

	if (!child)
		return NULL;
	Probe *probe = g_new(Probe, 1);

	fcntl(read_end, F_SETFL, O_NONBLOCK);
	*probe = (Probe){
		.child = child,
		.fd = take_fd(&read_end),
		.input = g_string_new(NULL),
		.findings = json_object(),
		.deadline = g_get_monotonic_time() + PROBE_PATIENCE,
	};
	return probe;
}

void probe_free(Probe *probe)
{
	process_signal(probe->child, SIGKILL);
	process_unref(probe->child);
	close_fd(&probe->fd);
	g_string_free(probe->input, TRUE);
	json_decref(probe->findings);
	g_free(probe);
}

Process *probe_child(const Probe *probe)
{
	return probe->child;
}

int probe_fd(const Probe *probe)
{
	return probe->fd;
}

gint64 probe_deadline(const Probe *probe)
{
	return probe->deadline;
}

bool probe_advance(Probe *probe)
{
	json_t *finding = NULL;
	char chunk[4096];
	ssize_t size;

	while ((size = read(probe->fd, chunk, sizeof(chunk))) > 0) {
		g_string_append_len(probe->input, chunk, size);
		while (json_take_line(probe->input, &finding, NULL) && finding) {
			json_object_update_recursive(probe->findings, finding);
			json_decref(finding);
		}
		probe->deadline = g_get_monotonic_time() + PROBE_PATIENCE;
	}
	probe->closed = size == 0 || errno != EAGAIN || discovery_is_complete(probe->findings);
	return probe->closed || g_get_monotonic_time() >= probe->deadline;
}

Inventory *probe_inventory(const Probe *probe)
{
	Inventory *inventory = discovery_inventory(probe->findings);
	const char *trouble = probe->closed ? "crashed" : "is not answering";

	if (!discovery_is_complete(probe->findings))
		g_ptr_array_add(
			inventory->warnings,
			g_strdup_printf("the GPU driver %s, so some facts are missing", trouble));
	return inventory;
}

Inventory *probe_run(const Host *host, GError **error)
{
	g_autoptr(Probe) probe = probe_start(host, error);

	if (!probe)
		return NULL;
	while (!probe_advance(probe)) {
		gint64 left = MAX(probe->deadline - g_get_monotonic_time(), 0);

		poll(&(struct pollfd){ probe->fd, POLLIN, 0 }, 1, (int)(left / MILLISECOND) + 1);
	}
	return probe_inventory(probe);
}
