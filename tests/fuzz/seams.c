/*
 * The linker's --wrap sends the parsers' calls on the host here, so the shipped code reads an input
 * as it would a file or a program. A number in an input never reaches another process.
 */
#include <errno.h>
#include <sys/syscall.h>

#include "base/array.h"
#include "base/file.h"
#include "fuzz.h"

static struct {
	const char *text;
	size_t size;
	bool read;
	SeamProgram *program;
	int status;
} seam;

void seam_set_files(const char *text, size_t size)
{
	if (seam.text && !seam.read)
		g_error("the parser never read its input; does it use a function that is not wrapped?");
	seam.read = false;
	seam.text = text;
	seam.size = size;
}

void seam_set_program(SeamProgram *program)
{
	seam.program = program;
}

// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses): the linker's names
#define WRAP(type, name, ...)            \
	type __real_##name(__VA_ARGS__); \
	type __wrap_##name(__VA_ARGS__); \
	type __wrap_##name(__VA_ARGS__)

WRAP(GString *, fd_read_all, int fd)
{
	seam.read = true;
	return seam.text ? g_string_new_len(seam.text, (gssize)seam.size) : __real_fd_read_all(fd);
}

WRAP(GString *, fd_read_some, int fd, size_t enough)
{
	return __wrap_fd_read_all(fd);
}

WRAP(GString *, file_load, const char *path, size_t enough, GError **error)
{
	return __wrap_fd_read_all(-1);
}

WRAP(char *, file_read, int dir_fd, const char *path)
{
	seam.read = true;
	return seam.text ? g_strstrip(g_strdup(seam.text)) : NULL;
}

WRAP(GPtrArray *, dir_list, int dir_fd, const char *path)
{
	GPtrArray *names = array_new(g_free);

	if (g_str_equal(path, "/etc/cdi"))
		g_ptr_array_add(names, g_strdup("fuzz.yaml"));
	return names;
}

WRAP(gboolean, g_spawn_async_with_fds, const char *directory, char **argv, char **environment,
     GSpawnFlags flags, GSpawnChildSetupFunc setup, void *data, GPid *pid, int in, int out, int err,
     GError **error)
{
	g_autoptr(GString) input = __real_fd_read_all(in);
	g_autofree char *output = seam.program(argv, input->str, &seam.status);

	return output ? fd_write_all(out, output, strlen(output))
		      : fail(error, ERROR_FAILED, "there is no %s", *argv);
}

WRAP(pid_t, waitpid, pid_t pid, int *status, int options)
{
	if (!seam.program)
		return __real_waitpid(pid, status, options);
	*status = seam.status;
	return pid;
}

WRAP(void, g_usleep, gulong microseconds)
{
}

WRAP(long, syscall, long number, long a, long b, long c, long d, long e, long f)
{
	if (number != SYS_pidfd_send_signal && (number != SYS_pidfd_open || (pid_t)a == getpid()))
		return __real_syscall(number, a, b, c, d, e, f);
	errno = ESRCH;
	return -1;
}
// NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses)
