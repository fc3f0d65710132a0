#include "wire/launch.h"

#include "base/file.h"
#include "wire/protocol.h"

#define DAEMON "gpuward-daemon"

static void leave_terminal(void *data)
{
	setsid();
}

static char *find_daemon(void)
{
	g_autofree char *beside = path_beside_program(DAEMON);

	return access(beside, X_OK) == 0 ? g_steal_pointer(&beside) : g_strdup(DAEMON);
}

bool launch_daemon(const char *socket_path, GError **error)
{
	g_autofree char *program = find_daemon();
	const char *argv[] = { program, "--on-demand", "--socket", socket_path, NULL };
	/* A daemon that kept this would count as part of the job that happened to start it. */
	g_auto(GStrv) env = g_environ_unsetenv(g_get_environ(), JOB_VARIABLE);
	autofd int stderr_fd = -1;

	/* GLib forks twice, so the command that we become inherits no child. */
	if (!g_spawn_async_with_pipes(NULL, (char **)argv, env,
				      G_SPAWN_SEARCH_PATH | G_SPAWN_STDOUT_TO_DEV_NULL,
				      leave_terminal, NULL, NULL, NULL, NULL, &stderr_fd, error))
		return fail_within(error, "cannot start " DAEMON);

	/* It closes the pipe when it is ready, and writes to it only if it cannot be. */
	g_autoptr(GString) complaint = fd_read_all(stderr_fd);

	if (complaint && complaint->len > 0)
		return fail(error, ERROR_FAILED, "cannot start %s", g_strstrip(complaint->str));
	return true;
}
