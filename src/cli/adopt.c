#include <stdio.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"
#include "wire/client.h"

static const Usage usage = {
	.synopsis = "gpuward adopt [OPTION...] PID",
	.description =
		"Give a lease to a process of yours that is on a GPU without one, and print\n"
		"its id. The lease is of those GPUs, whole, and ends with the process.",
	.examples = "  gpuward adopt 31337\n"
		    "  gpuward adopt --time 8h 31337",
};

static bool adopt(char **argv, GError **error)
{
	const char *time_text = NULL, *tenant = NULL, *json = NULL;
	const Option options[] = {
		{ "time", 0, "DURATION", "End the lease after this long", &time_text },
		{ "tenant", 0, "NAME", "Which of your tenants asks", &tenant },
		JSON_OPTION(&json),
		{ 0 },
	};
	char **operands = options_parse(&usage, options, argv, error);
	const gint64 pid = operands ? text_to_number(*operands) : 0;
	g_autoptr(json_t) message = protocol_message("adopt");
	gint64 time = 0;

	if (!operands)
		return false;
	if (pid <= 0 || pid > G_MAXINT)
		return fail(error, ERROR_INVALID, "name the process by its number");
	if (!options_expect_end(operands + 1, error))
		return false;
	if (time_text && !duration_parse(time_text, &time, error))
		return fail_within(error, "--time");
	json_object_update_new(
		message, json_pack("{s:o, s:i, s:o*, s:o*}", "token",
				   json_text_take(protocol_token()), "pid", (int)pid, "time-ms",
				   time_text ? json_integer(time / MILLISECOND) : NULL, "tenant",
				   tenant ? json_text(tenant) : NULL));
	g_autoptr(json_t) result = client_call(&(Call){ .message = message }, error);
	const json_t *lease = json_object_get(result, "lease");

	if (result && json)
		output_json(lease);
	else if (result)
		puts(json_get_text(lease, "id"));
	return result;
}

const Command adopt_command = { "adopt", "Give a stray process a lease", adopt };
