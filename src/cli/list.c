#include "cli/command.h"
#include "cli/gpu_view.h"
#include "cli/output.h"
#include "host/probe.h"
#include "wire/client.h"

static const Usage usage = {
	.synopsis = "gpuward list [--json]",
	.description = "Show this host's GPUs, in PCI order. It needs no daemon.",
	.examples = "  gpuward list\n"
		    "  gpuward list --json | jq -r '.gpus[].id'",
};

/* A daemon has the answer at hand, and sees the cards that our own lease would hide from NVML. */
static json_t *find_gpus(GError **error)
{
	g_autoptr(json_t) message = protocol_message("list");
	const bool other_host = g_getenv("GPUWARD_ROOT") && !g_getenv("GPUWARD_SOCKET");
	json_t *result = other_host ? NULL : client_ask_if_running(message);

	if (result)
		return result;
	g_autoptr(Host) host = host_open(NULL, error);
	g_autoptr(Inventory) inventory = host ? probe_run(host, error) : NULL;

	return inventory ? inventory_to_json(inventory) : NULL;
}

static char *name_nodes(const json_t *gpu)
{
	GString *names = g_string_new(NULL);

	json_each(node, json_object_get(gpu, "nodes")) {
		g_autofree char *name = g_path_get_basename(json_string_value(node));

		g_string_append_printf(names, "%s%s", names->len ? " " : "", name);
	}
	return g_string_free(names, names->len == 0);
}

static void print_gpus(json_t *gpus)
{
	static const Column columns[] = {
		GPU_COLUMNS,
		{ "HEALTH" },
		{ "NODES", COLUMN_OPTIONAL },
		{ "PCI", COLUMN_OPTIONAL },
		{ "ID", COLUMN_OPTIONAL },
		{ 0 },
	};
	g_autoptr(Table) table = table_new(columns);

	json_each(gpu, gpus) {
		gpu_view_add(table, gpu);
		table_add_coloured(table, json_get_text(gpu, "health"),
				   json_get_text(gpu, "health-reason") ? RED : GREEN);
		table_take(table, name_nodes(gpu));
		table_add(table, json_get_text(gpu, "pci"));
		table_add(table, json_get_text(gpu, "id"));
	}
	gpu_view_print(table, gpus);
}

static bool list(char **argv, GError **error)
{
	const char *json = NULL;
	const Option options[] = { JSON_OPTION(&json), { 0 } };
	char **operands = options_parse(&usage, options, argv, error);

	if (!operands || !options_expect_end(operands, error))
		return false;
	g_autoptr(json_t) result = find_gpus(error);

	if (!result)
		return false;
	output_warnings(result);
	if (json)
		output_json(result);
	else
		print_gpus(json_object_get(result, "gpus"));
	return true;
}

const Command list_command = { "list", "Show the GPUs", list };
