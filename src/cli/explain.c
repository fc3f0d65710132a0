#include "cli/asking.h"
#include "cli/command.h"
#include "cli/gpu_view.h"
#include "cli/output.h"
#include "wire/client.h"

static const Usage usage = {
	.synopsis = "gpuward explain [OPTION...]",
	.description =
		"Say what a request would get just now, and for each other GPU why it would\n"
		"not get that. Nothing is leased.",
	.examples = "  gpuward explain -n 2 -l batch --match 'memory >= \"40 GiB\"'",
};

static void print_explanation(const json_t *result)
{
	static const Column columns[] = { GPU_COLUMNS, { "OUTCOME", COLUMN_WRAP }, { 0 } };
	g_autoptr(Table) table = table_new(columns);
	const char *reason = json_get_text(result, "reason"),
		   *tenant = json_get_text(result, "tenant");
	const bool waits = g_strcmp0(json_get_text(result, "outcome"), "waits") == 0;
	json_t *gpus = json_object_get(result, "gpus");

	json_each(gpu, gpus) {
		gpu_view_add(table, gpu);
		table_add_coloured(table, json_get_text(gpu, "reason") ?: "granted",
				   json_get_flag(gpu, "granted") ? GREEN : PLAIN);
	}
	if (reason)
		table_print_note("It would %s: %s", waits ? "wait" : "be refused", reason);
	else
		table_print_note("It would be granted%s%s.", tenant ? ", in the tenant " : "",
				 tenant ?: "");
	if (json_array_size(gpus) > 0)
		table_print(table);
}

static bool explain(char **argv, GError **error)
{
	const char *json = NULL;
	g_auto(Asking) asking = asking_new();
	const Option options[] = { ASKING_OPTIONS(asking), JSON_OPTION(&json), { 0 } };
	char **operands = options_parse(&usage, options, argv, error);
	g_autoptr(json_t) message = protocol_message("explain");

	if (!operands || !options_expect_end(operands, error) ||
	    !asking_put_request(&asking, NULL, message, error))
		return false;
	g_autoptr(json_t) result = client_call(&(Call){ .message = message }, error);

	if (result)
		(json ? output_json : print_explanation)(result);
	return result;
}

const Command explain_command = { "explain", "Say what a request would get, and why", explain };
