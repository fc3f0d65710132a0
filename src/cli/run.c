#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/exec.h"
#include "base/text.h"
#include "cli/asking.h"
#include "cli/command.h"
#include "cli/engine_line.h"
#include "cli/output.h"
#include "wire/client.h"

static const Usage usage = {
	.synopsis = "gpuward run [OPTION...] -- COMMAND [ARGUMENT...]",
	.description = "Lease GPUs, and become COMMAND, which can open those GPUs and no others.\n"
		       "The lease ends when the last of its processes does.\n\n"
		       "Exits with COMMAND's status; 75 if the GPUs stay busy; 125 if gpuward\n"
		       "refuses or fails; 126 if COMMAND cannot be run; 127 if it is not found.",
	.examples = "  gpuward run -- python train.py\n"
		    "  gpuward run -n 4 --time 8h --wait 30m -- torchrun train.py\n"
		    "  gpuward run --memory 5GiB --compute 25 -- python serve.py\n"
		    "  gpuward run --lease 42 -- bash",
	.wraps_command = true,
};

static json_t *join(const char *lease, const Asking *asking, GError **error)
{
	g_autoptr(json_t) message = protocol_message("join");

	if (!asking_is_empty(asking)) {
		fail(error, ERROR_INVALID,
		     "--lease takes the lease as it is, with no other option");
		return NULL;
	}
	json_object_set_new(message, "lease", json_text(lease));
	return client_call(&(Call){ .message = message }, error);
}

/* A lease never loosens a limit, so a container or a job that we are in can still deny a node. */
static void warn_of_denied_nodes(const json_t *grant)
{
	json_each(node, json_object_get(grant, "nodes")) {
		g_autofree char *path = g_build_filename(g_getenv("GPUWARD_ROOT") ?: "/",
							 json_string_value(node), NULL);

		if (access(path, R_OK | W_OK) < 0 && errno == EPERM) {
			say("warning: %s is denied by a device filter that was here before the lease",
			    json_string_value(node));
			return;
		}
	}
}

/* An engine puts its containers in cgroups of their own, outside the job's. */
static void warn_of_engine(const char *command)
{
	g_autofree char *name = g_path_get_basename(command);

	if (engine_line_is_program(command))
		say("warning: %s's containers are outside this lease; use 'gpuward container'",
		    name);
}

static bool set_variables(const json_t *grant, GError **error)
{
	const char *name;
	json_t *value;

	json_each(selector, json_object_get(grant, "unset"))
		unsetenv(json_string_value(selector) ?: "");
	json_object_foreach(json_object_get(grant, "env"), name, value)
		if (setenv(name, json_string_value(value) ?: "", true) < 0)
			return fail_errno(error, "cannot set %s", name);
	return true;
}

static bool run(char **argv, GError **error)
{
	const char *lease = NULL;
	g_auto(Asking) asking = asking_new();
	const Option options[] = {
		ASKING_OPTIONS(asking),
		{ "lease", 0, "ID", "Run in a lease that you hold already", &lease },
		{ 0 },
	};
	char **command = options_parse(&usage, options, argv, error);

	if (!command)
		return false;
	if (!*command)
		return fail(error, ERROR_INVALID, "no command to run");
	warn_of_engine(*command);
	g_autoptr(json_t) grant =
		lease ? join(lease, &asking, error) : asking_send(&asking, "run", command, error);

	if (!grant)
		return false;
	output_warnings(grant);
	warn_of_denied_nodes(grant);
	return set_variables(grant, error) && exec_command(command, error);
}

const Command run_command = { "run", "Run a command on leased GPUs", run, asking_status_of };
