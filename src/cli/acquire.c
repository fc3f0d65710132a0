#include <stdio.h>

#include "cli/asking.h"
#include "cli/command.h"
#include "cli/output.h"
#include "wire/client.h"

static const Usage usage = {
	.synopsis = "gpuward acquire --time DURATION [OPTION...]",
	.description =
		"Lease GPUs for a time, and print the lease's id. Commands enter it with\n"
		"'gpuward run --lease ID'. It ends when the time is up, or on 'gpuward release'.",
	.examples = "  id=$(gpuward acquire -n 2 --time 4h)\n"
		    "  gpuward run --lease \"$id\" -- python train.py\n"
		    "  gpuward release \"$id\"",
};

/* Until this, the lease would end with our process: nobody is left with one whose id they lack. */
static bool keep(const char *id, GError **error)
{
	g_autoptr(json_t) message = protocol_message("keep");
	g_autoptr(GError) cause = NULL;

	json_object_set_new(message, "lease", json_text(id));
	g_autoptr(json_t) result = client_call(&(Call){ .message = message }, &cause);

	/* A very short lease can be over already. */
	return result || error_is(cause, ERROR_ENDED) ||
	       fail(error, ERROR_FAILED, "%s", cause->message);
}

static bool acquire(char **argv, GError **error)
{
	const char *json = NULL;
	g_auto(Asking) asking = asking_new();
	const Option options[] = { ASKING_OPTIONS(asking), JSON_OPTION(&json), { 0 } };
	char **operands = options_parse(&usage, options, argv, error);

	if (!operands || !options_expect_end(operands, error))
		return false;
	if (!asking.time)
		return fail(error, ERROR_INVALID, "say how long the lease lasts, as in --time 2h");
	g_autoptr(json_t) grant = asking_send(&asking, "acquire", NULL, error);

	if (!grant)
		return false;
	json_t *lease = json_object_get(grant, "lease");
	const char *id = json_get_text(lease, "id") ?: "";

	output_warnings(grant);
	json_object_set(lease, "env", json_object_get(grant, "env"));
	json_object_set(lease, "unset", json_object_get(grant, "unset"));
	if (json)
		output_json(lease);
	else
		puts(id);
	return output_flush(error) && keep(id, error);
}

const Command acquire_command = { "acquire", "Lease GPUs for a time", acquire };
