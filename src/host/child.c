#include "host/child.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>

#include "base/file.h"

static G_NORETURN void be_child(const char *root, int fd, ChildWork work, const void *data)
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
		work(host, fd, data);
	_exit(EXIT_SUCCESS);
}

Child *child_start(const Host *host, ChildWork work, const void *data, GError **error)
{
	int ends[2] = { -1, -1 };
	const pid_t pid = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
	autofd int read_end = ends[0];
	autofd int write_end = ends[1];

	if (pid < 0) {
		fail_errno(error, "cannot start a process to ask the GPU drivers");
		return NULL;
	}
	if (pid == 0)
		be_child(host->root, write_end, work, data);
	Process *process = process_open(pid, error);

	if (!process)
		return NULL;
	Child *child = g_new(Child, 1);

	fcntl(read_end, F_SETFL, O_NONBLOCK);
	*child = (Child){
		.process = process,
		.fd = take_fd(&read_end),
		.input = g_string_new(NULL),
		.last_heard = g_get_monotonic_time(),
	};
	return child;
}

void child_free(Child *child)
{
	process_signal(child->process, SIGKILL);
	process_unref(child->process);
	close_fd(&child->fd);
	g_string_free(child->input, TRUE);
	g_free(child);
}

json_t *child_receive(Child *child)
{
	json_t *line = NULL;
	char chunk[4096];

	while (json_take_line(child->input, &line, NULL) && !line) {
		const ssize_t size = read(child->fd, chunk, sizeof(chunk));

		if (size <= 0) {
			child->closed = size == 0 || errno != EAGAIN;
			return NULL;
		}
		g_string_append_len(child->input, chunk, size);
		child->last_heard = g_get_monotonic_time();
	}
	return line;
}
