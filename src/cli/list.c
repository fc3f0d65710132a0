#include "base/text.h"
#include "cli/command.h"
#include "cli/gpu_view.h"
#include "cli/output.h"
#include "cli/topology_view.h"
#include "host/probe.h"
#include "wire/client.h"

static const Usage usage = {
	.synopsis = "gpuward list [--topology] [--json]",
	.description = "Show this host's GPUs, in PCI order. It needs no daemon.",
	.examples = "  gpuward list\n"
		    "  gpuward list --topology\n"
		    "  gpuward list --json | jq -r '.gpus[].id'",
};

/* A daemon has the answer at hand, and sees the cards that our own lease would hide from NVML. */
static json_t *find_gpus(bool topology, GError **error)
{
	g_autoptr(json_t) message = protocol_message("list");
	const bool other_host = g_getenv("GPUWARD_ROOT") && !g_getenv("GPUWARD_SOCKET");

	json_object_set_new(message, "topology", json_boolean(topology));
	json_t *result = other_host ? NULL : client_ask_if_running(message);

	if (result)
		return result;
	g_autoptr(Probe) probe = probe_run(0, error);
	g_autoptr(Inventory) inventory = probe ? probe_inventory(probe) : NULL;

	return inventory ? inventory_to_json(inventory, topology) : NULL;
}

static char *name_nodes(const json_t *gpu)
{
	GString *names = g_string_new(NULL);

	json_each(node, json_object_get(gpu, "nodes")) {
		g_autofree char *name = g_path_get_basename(json_string_value(node));

		text_append_item(names, " ", "%s", name);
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
		if (json_get_text(gpu, "health-reason"))
			table_add_coloured(table, "failed", RED);
		else if (json_get_flag(gpu, "drained"))
			table_add_coloured(table, "drained", YELLOW);
		else
			table_add_coloured(table, "healthy", GREEN);
		table_take(table, name_nodes(gpu));
		table_add(table, json_get_text(gpu, "pci"));
		table_add(table, json_get_text(gpu, "id"));
	}
	gpu_view_print(table, gpus);
}

static bool list(char **argv, GError **error)
{
	const char *json = NULL, *topology = NULL;
	const Option options[] = {
		{ "topology", 0, NULL, "Show how the GPUs are connected", &topology },
		JSON_OPTION(&json),
		{ 0 },
	};
	char **operands = options_parse(&usage, options, argv, error);

	if (!operands || !options_expect_end(operands, error))
		return false;
	g_autoptr(json_t) result = find_gpus(topology, error);

	if (!result)
		return false;
	output_warnings(result);
	if (json)
		output_json(result);
	else if (topology && json_array_size(json_object_get(result, "gpus")) > 0)
		topology_view_print(result);
	else
		print_gpus(json_object_get(result, "gpus"));
	return true;
}

const Command list_command = { "list", "Show the GPUs", list };
