#include <unistd.h>

#include "base/array.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/gpu_view.h"
#include "cli/local.h"
#include "cli/output.h"
#include "cli/topology_view.h"
#include "core/listing.h"
#include "core/pattern.h"
#include "host/people.h"
#include "wire/client.h"

static const Usage usage = {
	.synopsis = "gpuward list [--match PATTERN] [--topology] [--json]",
	.description = "Show this host's GPUs, in PCI order. It needs no daemon.",
	.examples = "  gpuward list\n"
		    "  gpuward list --topology\n"
		    "  gpuward list --match 'memory >= \"24 GiB\"'\n"
		    "  gpuward list --json | jq -r '.gpus[].id'",
};

static json_t *read_here(json_t *matches, bool topology, GError **error)
{
	g_autoptr(PolicyFile) file = policy_file_new(NULL);
	g_autoptr(Inventory) inventory = NULL;
	g_autoptr(Policy) policy = local_read(file, &inventory, error);
	g_autoptr(People) people = people_new();

	if (!policy)
		return NULL;
	g_autoptr(Person) person = people_by_uid(people, geteuid(), policy->tenants);

	if (policy->tenants)
		people_add_process_groups(people, person, -1);
	return listing_make(policy, inventory, person, matches, topology, error);
}

/* A daemon has the answer at hand, and sees the cards that our own lease would hide from NVML. */
static json_t *find_gpus(const GPtrArray *matches, bool topology, GError **error)
{
	g_autoptr(json_t) message = protocol_message("list");

	array_foreach(const char, text, matches) {
		g_autoptr(Pattern) pattern = pattern_parse(text, error);

		if (!pattern)
			return NULL;
	}
	json_object_set_new(message, "topology", json_boolean(topology));
	json_object_set_new(message, "match", json_texts(matches));
	return (local_may_ask_daemon() ? client_ask_if_running(message) : NULL)
		       ?: read_here(json_object_get(message, "match"), topology, error);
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

static void print_gpus(const json_t *listing)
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

	json_each(gpu, json_object_get(listing, "gpus")) {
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
	gpu_view_print(table, listing);
}

static bool list(char **argv, GError **error)
{
	const char *json = NULL, *topology = NULL;
	g_autoptr(GPtrArray) matches = array_new(g_free);
	const Option options[] = {
		{ "match", 0, "PATTERN", "Only the GPUs that match; repeatable", NULL, matches },
		{ "topology", 0, NULL, "Show how the GPUs are connected", &topology },
		JSON_OPTION(&json),
		{ 0 },
	};
	char **operands = options_parse(&usage, options, argv, error);

	if (!operands || !options_expect_end(operands, error))
		return false;
	g_autoptr(json_t) result = find_gpus(matches, topology, error);

	if (!result)
		return false;
	output_warnings(result);
	if (json)
		output_json(result);
	else if (topology && json_array_size(json_object_get(result, "gpus")) > 0)
		topology_view_print(result);
	else
		print_gpus(result);
	return true;
}

const Command list_command = { "list", "Show the GPUs", list };
