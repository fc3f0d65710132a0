/* The screen is a program of its own, so that no other command waits for ncurses to load. */
#include "base/file.h"
#include "cli/command.h"
#include "top/usage.h"

static const Usage usage = TOP_USAGE("gpuward top");

static bool top(char **argv, GError **error)
{
	char **operands = options_parse(&usage, (const Option[]){ { 0 } }, argv, error);
	g_autofree char *program = path_beside_program("gpuward-top");

	if (!operands || !options_expect_end(operands, error))
		return false;
	execv(program, (char *[]){ program, NULL });
	return fail_errno(error, "cannot run %s", program);
}

const Command top_command = { "top", "Watch the GPUs, the leases and the queue", top };
