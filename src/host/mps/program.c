/* Running MPS's program, and reading its answers. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/text.h"
#include "core/grant.h"
#include "host/mps/dialect.h"

enum { MAX_QUOTED = 200 };

/* Whoever started our daemon may have had a lease, limits or a choice of GPUs in theirs. */
static char **make_environment(const Seat *seat, const char *devices)
{
	g_auto(GStrv) names = g_listenv();
	char **environment = g_get_environ();

	for (char **name = names; *name; name++)
		if (g_str_has_prefix(*name, "CUDA_") || g_str_equal(*name, LEASE_VARIABLE))
			environment = g_environ_unsetenv(environment, *name);
	environment = g_environ_setenv(environment, "CUDA_MPS_PIPE_DIRECTORY", seat->pipe_directory,
				       TRUE);
	if (seat->log_directory)
		environment = g_environ_setenv(environment, "CUDA_MPS_LOG_DIRECTORY",
					       seat->log_directory, TRUE);
	return devices ? g_environ_setenv(environment, "CUDA_VISIBLE_DEVICES", devices, TRUE)
		       : environment;
}

/* A daemon that the program forks off is not tied to us. */
static void prepare(void *unused)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	signal(SIGPIPE, SIG_DFL);
	signal(SIGXFSZ, SIG_DFL);
}

/* It writes to a file, because such a daemon could hold a pipe open for ever. */
char *mps_run_anyhow(const Seat *seat, const char *const *arguments, const char *input,
		     const char *devices, int *status, GError **error)
{
	g_auto(GStrv) environment = make_environment(seat, devices);
	g_autoptr(GPtrArray) argv = g_ptr_array_new();
	g_autofree char *line = g_strconcat(input ?: "", input ? "\n" : "", NULL);
	autofd int in = memfd_create("input", MFD_CLOEXEC),
		   out = memfd_create("output", MFD_CLOEXEC);
	pid_t pid = 0;

	g_ptr_array_add(argv, MPS_PROGRAM);
	for (; *arguments; arguments++)
		g_ptr_array_add(argv, (char *)*arguments);
	g_ptr_array_add(argv, NULL);
	if (out < 0 || pwrite(in, line, strlen(line), 0) < 0) {
		fail_errno(error, "cannot run " MPS_PROGRAM);
		return NULL;
	}
	if (!g_spawn_async_with_fds("/", (char **)argv->pdata, environment,
				    G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, prepare, NULL,
				    &pid, in, out, out, error))
		return NULL;
	waitpid(pid, status, 0);
	lseek(out, 0, SEEK_SET);
	g_autoptr(GString) output = fd_read_all(out);

	return g_strdup(output ? g_strstrip(output->str) : "");
}

char *mps_run(const Seat *seat, const char *const *arguments, const char *input,
	      const char *devices, GError **error)
{
	int status = 0;
	g_autofree char *text = mps_run_anyhow(seat, arguments, input, devices, &status, error);

	if (!text || status == 0)
		return g_steal_pointer(&text);
	g_autofree char *quoted = text_shorten(text, MAX_QUOTED);

	fail(error, ERROR_FAILED, MPS_PROGRAM " failed%s%s", *quoted ? ": " : "", quoted);
	return NULL;
}

pid_t mps_read_pid(const char *text)
{
	const guint64 number = g_ascii_strtoull(text, NULL, 10);

	return number <= G_MAXINT ? (pid_t)number : 0;
}

bool mps_fail_for_server(const Seat *seat, GError **error)
{
	g_autofree char *path = g_build_filename(seat->log_directory, "control.log", NULL);
	g_autofree char *log = file_read(AT_FDCWD, path);
	const char *exited = log ? g_strrstr(log, "exited with") : NULL;

	return fail(
		error, ERROR_FAILED,
		"the MPS server does not start%s%.*s; is NVIDIA's driver working, and nvidia-cuda-mps-server in the daemon's PATH?",
		exited ? ": it " : "", exited ? (int)strcspn(exited, "\n") : 0, exited ?: "");
}

static bool put(const Seat *seat, MpsAsk ask, const char *get, const char *set,
		gint64 (*parse)(const char *answer), gint64 value, GError **error)
{
	g_autofree char *before = ask(seat, get, NULL);

	if (before && parse(before) == value)
		return true;
	g_autofree char *reply = ask(seat, set, error);
	g_autofree char *after = reply ? ask(seat, get, error) : NULL;

	return after && (parse(after) == value ||
			 fail(error, ERROR_FAILED,
			      "MPS did not take '%s': it answered '%.*s', and reads '%.*s'", set,
			      MAX_QUOTED, reply, MAX_QUOTED, after));
}

static gint64 parse_percent(const char *answer)
{
	return g_ascii_strtoll(answer, NULL, 10);
}

bool mps_put_percent(const Seat *seat, MpsAsk ask, const char *get, const char *set,
		     unsigned percent, GError **error)
{
	g_autofree char *command = g_strdup_printf("%s%u", set, percent);

	return put(seat, ask, get, command, parse_percent, percent, error);
}

/* MPS means MiB by "MB". */
static gint64 parse_memory(const char *answer)
{
	g_autofree char *size = g_strndup(answer, strcspn(answer, "Bb"));
	gint64 bytes = text_to_number(answer);

	size_parse(size, &bytes, NULL);
	return bytes;
}

/* It reads 20000M back as "19G", so a limit is rounded up to whole GiB. */
bool mps_put_memory(const Seat *seat, MpsAsk ask, const char *get, const char *set, gint64 bytes,
		    GError **error)
{
	const gint64 unit = 1024 * MEBIBYTE;
	const gint64 rounded = (bytes + unit - 1) / unit * unit;
	g_autofree char *command =
		g_strdup_printf("%s%" G_GINT64_FORMAT "M", set, rounded / MEBIBYTE);

	return put(seat, ask, get, command, parse_memory, rounded, error);
}
