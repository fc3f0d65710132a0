#include "children.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/exec.h"
#include "base/file.h"
#include "base/text.h"

#include "wire/client.h"
#include "wire/endpoint.h"

enum { EXIT_SIGNALLED = 128 };

/* Ctrl-C is meant for the command. The daemon must still be there to clean up after it. */
static void tie_to_us_alone(void *data)
{
	setsid();
	prctl(PR_SET_PDEATHSIG, SIGTERM);
}

bool children_start_daemon(const char *socket_path, pid_t *pid, GError **error)
{
	g_autofree char *program = path_beside_program("gpuward-daemon");

	g_autofree char *log = g_strconcat(socket_path, LOG_SUFFIX, NULL);
	const char *argv[] = { program, NULL };
	autofd int log_fd = open(log, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	if (log_fd < 0)
		return fail_errno(error, "cannot open %s", log);
	if (!g_spawn_async_with_fds(NULL, (char **)argv, NULL, G_SPAWN_DO_NOT_REAP_CHILD,
				    tie_to_us_alone, NULL, pid, -1, log_fd, log_fd, error))
		return false;
	while (access(socket_path, F_OK) < 0) {
		if (waitpid(*pid, NULL, WNOHANG) != 0) {
			g_autofree char *complaint = file_read(AT_FDCWD, log);

			return fail(error, ERROR_FAILED, "cannot start %s", complaint);
		}
		g_usleep(MILLISECOND);
	}
	return true;
}

void children_stop_daemon(pid_t pid)
{
	g_autoptr(json_t) message = protocol_message("status");
	g_autoptr(json_t) status = NULL;

	/* Each release can let a waiter in. */
	while ((status = client_ask_if_running(message))) {
		json_t *id =
			json_object_get(json_array_get(json_object_get(status, "leases"), 0), "id");
		g_autoptr(json_t) release = protocol_message("release");

		if (!id)
			break;
		json_object_set(release, "lease", id);
		json_decref(client_ask_if_running(release));
		g_clear_pointer(&status, json_decref);
	}
	kill(pid, SIGTERM);
	waitpid(pid, NULL, 0);
}

static G_NORETURN void become(char **command, const sigset_t *mask)
{
	g_autoptr(GError) error = NULL;

	sigprocmask(SIG_SETMASK, mask, NULL);
	exec_command(command, &error);
	say("%s", error->message);
	_exit(error->code);
}

int children_run(char **command)
{
	static const int passed_on[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };
	sigset_t awaited, usual;
	siginfo_t info;
	int status = 0;

	sigemptyset(&awaited);
	sigaddset(&awaited, SIGCHLD);
	for (size_t i = 0; i < G_N_ELEMENTS(passed_on); i++)
		sigaddset(&awaited, passed_on[i]);
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &awaited, &usual);
	const pid_t pid = fork();

	if (pid == 0)
		become(command, &usual);
	if (pid < 0) {
		say("cannot start a process");
		return EXIT_REFUSED;
	}
	/* What the terminal sends reaches the command without our help. */
	while (waitpid(pid, &status, WNOHANG) == 0)
		if (sigwaitinfo(&awaited, &info) > 0 && info.si_signo != SIGCHLD &&
		    info.si_code != SI_KERNEL)
			kill(pid, info.si_signo);
	return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_SIGNALLED + WTERMSIG(status);
}
