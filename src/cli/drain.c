/* `drain`, and `resume`, which undoes it. */
#include "cli/command.h"
#include "cli/table.h"
#include "wire/client.h"

#define NAMING "GPU is an index, an id or the start of one, or a PCI address."

static const Usage drain_usage = {
	.synopsis = "gpuward drain [--reason TEXT] GPU",
	.description =
		"Take a GPU out of service until 'gpuward resume'. A lease on it goes on, and\n"
		"no new one is granted. Only root may do this.\n" NAMING,
	.examples = "  sudo gpuward drain --reason 'new fan on Monday' 3",
};

static const Usage resume_usage = {
	.synopsis = "gpuward resume GPU",
	.description = "Put a drained or failed GPU back in service, if it now looks well.\n"
		       "Only root may do this.\n" NAMING,
	.examples = "  sudo gpuward resume 3",
};

static json_t *ask(const char *operation, char **operands, const char *reason, GError **error)
{
	g_autoptr(json_t) message = protocol_message(operation);

	if (!operands)
		return NULL;
	if (!*operands) {
		fail(error, ERROR_INVALID, "name the GPU to %s", operation);
		return NULL;
	}
	if (!options_expect_end(operands + 1, error))
		return NULL;
	json_object_set_new(message, "gpu", json_text(*operands));
	if (reason)
		json_object_set_new(message, "reason", json_text(reason));
	return client_call(&(Call){ .message = message }, error);
}

static bool drain(char **argv, GError **error)
{
	const char *reason = NULL;
	const Option options[] = {
		{ "reason", 0, "TEXT", "Why, for 'list' and 'status' to show", &reason },
		{ 0 },
	};
	char **operands = options_parse(&drain_usage, options, argv, error);
	g_autoptr(json_t) result = ask("drain", operands, reason, error);

	json_each(gpu, json_object_get(result, "gpus")) {
		const int index = (int)json_get_number(gpu, "index");
		const char *lease =
			json_string_value(json_array_get(json_object_get(gpu, "leases"), 0));

		if (lease)
			table_print_note("GPU %d is draining: lease %s goes on.", index, lease);
		else
			table_print_note("GPU %d is drained.", index);
	}
	return result;
}

static bool resume(char **argv, GError **error)
{
	char **operands = options_parse(&resume_usage, (const Option[]){ { 0 } }, argv, error);
	g_autoptr(json_t) result = ask("resume", operands, NULL, error);

	json_each(gpu, json_object_get(result, "gpus")) {
		const int index = (int)json_get_number(gpu, "index");
		const char *trouble = json_get_text(gpu, "health-reason");

		if (trouble)
			return fail(error, ERROR_FAILED, "GPU %d still cannot be used: %s", index,
				    trouble);
		table_print_note("GPU %d is in service.", index);
	}
	return result;
}

const Command drain_command = { "drain", "Take a GPU out of service", drain };
const Command resume_command = { "resume", "Put a GPU back in service", resume };
