#include "base/exec.h"

#include <errno.h>
#include <unistd.h>

static bool fail_to_run(const char *program, int cause, GError **error)
{
	const bool missing = cause == ENOENT || cause == ENOTDIR;

	g_set_error(error, EXEC_ERROR, missing ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "%s: %s",
		    program,
		    missing && !strchr(program, '/') ? "command not found" : strerror(cause));
	return false;
}

char *exec_find(const char *name, const char *fallback)
{
	g_auto(GStrv) directories = g_strsplit(fallback, ":", -1);
	char *found = g_find_program_in_path(name);

	for (char **directory = directories; !found && *directory; directory++) {
		g_autofree char *path = g_build_filename(*directory, name, NULL);

		found = g_find_program_in_path(path);
	}
	return found;
}

bool exec_check(const char *program, GError **error)
{
	g_autofree char *found = g_find_program_in_path(program);
	g_auto(GStrv) directories = g_strsplit(g_getenv("PATH") ?: "", ":", -1);
	bool exists = strchr(program, '/') && access(program, F_OK) == 0;

	for (char **directory = directories; *directory && !strchr(program, '/'); directory++) {
		g_autofree char *path = g_build_filename(*directory, program, NULL);

		exists |= access(path, F_OK) == 0;
	}
	return found || fail_to_run(program, exists ? EACCES : ENOENT, error);
}

bool exec_command(char **command, GError **error)
{
	execvp(*command, command);
	return fail_to_run(*command, errno, error);
}
