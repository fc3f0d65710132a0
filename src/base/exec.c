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

bool exec_check(const char *program, GError **error)
{
	g_autofree char *found = g_find_program_in_path(program);

	if (found)
		return true;
	return fail_to_run(program,
			   strchr(program, '/') && access(program, F_OK) == 0 ? EACCES : ENOENT,
			   error);
}

bool exec_command(char **command, GError **error)
{
	execvp(*command, command);
	return fail_to_run(*command, errno, error);
}
