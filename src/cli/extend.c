#include "cli/command.h"
#include "cli/output.h"
#include "cli/table.h"
#include "wire/client.h"

static const Usage usage = {
	.synopsis = "gpuward extend [--json] --time DURATION ID",
	.description =
		"Add DURATION to a lease that has a time limit. In all, it cannot be longer\n"
		"than its tenant's max-time, unless root extends it.",
	.examples = "  gpuward extend 42 --time 2h",
};

/*
 * The daemon is told the new length and not the difference, so that the message is safe to repeat.
 */
static json_t *lengthen(const char *id, gint64 added, GError **error)
{
	g_autoptr(json_t) message = protocol_message("extend");

	json_object_set_new(message, "lease", json_text(id));
	g_autoptr(json_t) before = client_call(&(Call){ .message = message }, error);

	if (!before)
		return NULL;
	json_object_set_new(
		message, "length-ms",
		json_integer(MIN(json_get_number(before, "length-ms") + added / MILLISECOND,
				 DURATION_MAX / MILLISECOND)));
	return client_call(&(Call){ .message = message }, error);
}

static bool extend(char **argv, GError **error)
{
	const char *time = NULL, *json = NULL;
	const Option options[] = {
		{ "time", 0, "DURATION", "How much longer: 90s, 1h30m, 2d", &time },
		JSON_OPTION(&json),
		{ 0 },
	};
	char **operands = options_parse(&usage, options, argv, error);
	gint64 added = 0;

	if (!operands)
		return false;
	if (!*operands || !time)
		return fail(error, ERROR_INVALID, "name the lease, and the --time to add");
	if (!options_expect_end(operands + 1, error))
		return false;
	if (!duration_parse(time, &added, error))
		return fail_within(error, "--time");
	g_autoptr(json_t) result = lengthen(*operands, added, error);
	const json_t *lease = json_object_get(result, "lease");
	g_autofree char *left = output_time_until(json_get_text(lease, "expires"));

	if (result && json)
		output_json(lease);
	else if (result)
		table_print_note("Lease %s now ends in %s.", json_get_text(lease, "id"), left);
	return result;
}

const Command extend_command = { "extend", "Lengthen a timed lease", extend };
