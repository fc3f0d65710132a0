#include "cli/command.h"
#include "wire/client.h"

static const Usage usage = {
	.synopsis = "gpuward release [--grace DURATION] ID",
	.description = "End a lease: its processes get SIGTERM, and after the grace SIGKILL.\n"
		       "Returns when its GPUs are free. Only its user and root may do this.",
	.examples = "  gpuward release 42\n"
		    "  gpuward release --grace 2m 42",
};

static bool release(char **argv, GError **error)
{
	const char *grace_text = NULL;
	const Option options[] = {
		{ "grace", 0, "DURATION", "Time between the two signals (default 5s)",
		  &grace_text },
		{ 0 },
	};
	char **operands = options_parse(&usage, options, argv, error);
	g_autoptr(json_t) message = protocol_message("release");
	gint64 grace = 0;

	if (!operands)
		return false;
	if (!*operands)
		return fail(error, ERROR_INVALID, "name the lease to end");
	if (!options_expect_end(operands + 1, error))
		return false;
	if (grace_text && !duration_parse(grace_text, &grace, error))
		return fail_within(error, "--grace");
	json_object_set_new(message, "lease", json_text(*operands));
	if (grace_text)
		json_object_set_new(message, "grace-ms", json_integer(grace / MILLISECOND));

	g_autoptr(GError) cause = NULL;
	Call call = { .message = message, .slowness = grace };
	g_autoptr(json_t) result = client_call(&call, &cause);

	/* If a daemon died on us, it may have done the work first. */
	if (result || (call.repeated && error_is(cause, ERROR_ENDED)))
		return true;
	g_propagate_error(error, g_steal_pointer(&cause));
	return false;
}

const Command release_command = { "release", "End a lease and its processes", release };
