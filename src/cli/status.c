#include <stdio.h>

#include "base/text.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/gpu_view.h"
#include "cli/lease_view.h"
#include "cli/output.h"
#include "cli/share_view.h"

static const Usage usage = {
	.synopsis = "gpuward status [--json]",
	.description =
		"Show who holds each GPU and what they do with it, who waits and why, and who is\n"
		"on a GPU without a lease.",
	.examples = "  gpuward status\n"
		    "  gpuward status --json | jq -r '.leases[].user'",
};

/* One key of each lease on a GPU, with no value twice. */
static char *list_holders(const json_t *leases, const json_t *gpu, const char *key)
{
	g_autoptr(GPtrArray) values = g_ptr_array_new();

	json_each(id, json_object_get(gpu, "leases")) {
		const char *value =
			json_get_text(json_object_get(leases, json_string_value(id)), key);

		if (value && !texts_have(values, value))
			g_ptr_array_add(values, (char *)value);
	}
	g_ptr_array_add(values, NULL);
	return values->len > 1 ? g_strjoinv(",", (char **)values->pdata) : NULL;
}

static bool has_stray(const json_t *status, const json_t *gpu)
{
	json_each(stray, json_object_get(status, "strays"))
		if (text_same(json_get_text(stray, "gpu"), json_get_text(gpu, "id")))
			return true;
	return false;
}

static void add_state(Table *table, const json_t *status, const json_t *gpu, const json_t *lease)
{
	if (json_get_text(gpu, "health-reason"))
		table_add_coloured(table, "failed", RED);
	else if (json_get_flag(gpu, "drained"))
		table_add_coloured(table, lease ? "draining" : "drained", YELLOW);
	else if (!lease && has_stray(status, gpu))
		table_add_coloured(table, "stray", YELLOW);
	else if (!lease)
		table_add_coloured(table, "free", GREEN);
	else if (json_get_text(lease, "sharing"))
		table_add_coloured(table, "shared", YELLOW);
	else
		table_add_coloured(table, json_get_text(lease, "ending") ? "ending" : "leased",
				   YELLOW);
}

static char *format_reading(const json_t *readings, const char *key, int divisor, const char *unit)
{
	const gint64 value = json_get_number(readings, key);

	return value == UNKNOWN
		       ? NULL
		       : g_strdup_printf("%d%s", (int)((value + divisor / 2) / divisor), unit);
}

static void print_gpus(const json_t *status)
{
	static const Column columns[] = {
		{ "GPU", COLUMN_RIGHT },
		{ "NAME", COLUMN_CUT },
		{ "STATE" },
		{ "LEASE", COLUMN_CUT },
		{ "USER", COLUMN_CUT },
		{ "LOAD", COLUMN_RIGHT },
		{ "MEMORY", COLUMN_RIGHT },
		{ "TEMP", COLUMN_RIGHT },
		{ "POWER", COLUMN_RIGHT },
		{ 0 },
	};
	g_autoptr(Table) table = table_new(columns);
	g_autoptr(json_t) leases = json_index_by_id(status, "leases");

	json_each(gpu, json_object_get(status, "gpus")) {
		const json_t *readings = json_object_get(gpu, "readings");
		const char *first =
			json_string_value(json_array_get(json_object_get(gpu, "leases"), 0));

		table_add_number(table, json_get_number(gpu, "index"));
		table_add(table, json_get_text(gpu, "name") ?: json_get_text(gpu, "vendor"));
		add_state(table, status, gpu, json_object_get(leases, first));
		table_take(table, list_holders(leases, gpu, "id"));
		table_take(table, list_holders(leases, gpu, "user"));
		table_take(table, format_reading(readings, "busy-percent", 1, "%"));
		table_take(table, gpu_view_memory(json_get_number(readings, "memory-used-bytes"),
						  json_get_number(gpu, "memory-bytes")));
		table_take(table, format_reading(readings, "celsius", 1, "C"));
		table_take(table, format_reading(readings, "power-milliwatts", 1000, "W"));
	}
	gpu_view_print(table, status);
}

static void print_strays(const json_t *status)
{
	static const Column columns[] = {
		{ "STRAY" },
		{ "USER" },
		{ "GPU", COLUMN_RIGHT },
		{ "MEMORY", COLUMN_RIGHT },
		{ "COMMAND" },
		{ "REMEDY", COLUMN_WRAP },
		{ 0 },
	};
	g_autoptr(Table) table = table_new(columns);
	g_autoptr(json_t) gpus = json_index_by_id(status, "gpus");

	json_each(stray, json_object_get(status, "strays")) {
		const gint64 bytes = json_get_number(stray, "memory-bytes");

		table_add_number(table, json_get_number(stray, "pid"));
		table_add(table, json_get_text(stray, "user"));
		table_add_number(table,
				 json_get_number(json_object_get(gpus, json_get_text(stray, "gpu")),
						 "index"));
		table_take(table, bytes == UNKNOWN ? NULL : size_format(bytes));
		table_add(table, json_get_text(stray, "command"));
		table_add(table, json_get_text(stray, "remedy"));
	}
	putchar('\n');
	table_print(table);
}

static void print_footer(const json_t *status)
{
	const json_t *fence = json_object_get(status, "fence");
	const char *reason = json_get_text(fence, "reason");
	gint64 oldest = UNKNOWN;

	json_each(gpu, json_object_get(status, "gpus"))
		oldest = MAX(oldest, json_get_number(json_object_get(gpu, "readings"), "age-ms"));
	if (oldest != UNKNOWN || json_get_flag(fence, "enabled"))
		putchar('\n');
	if (json_get_flag(fence, "up"))
		table_print_note(
			"The fence is up: a GPU opens only under a lease, as from 'gpuward run'.");
	if (reason)
		table_print_note("The fence is %s: %s.",
				 json_get_flag(fence, "up") ? "limited" : "NOT up", reason);
	if (oldest != UNKNOWN)
		table_print_note("Readings are at most %.1f s old.",
				 (double)(oldest + 100 - oldest % 100) / 1000);
}

static void print_status(const json_t *result)
{
	json_t *leases = json_object_get(result, "leases");
	json_t *waiters = json_object_get(result, "waiting");
	const char *unconfined = json_get_text(result, "unconfined-reason");

	if (unconfined)
		say("jobs are not confined, only variables are set: %s", unconfined);
	print_gpus(result);
	if (json_array_size(leases) > 0)
		lease_view_print(result);
	share_view_print(result);
	if (json_array_size(waiters) > 0)
		lease_view_print_waiters(waiters);
	if (json_array_size(json_object_get(result, "strays")) > 0)
		print_strays(result);
	share_view_print_notes(result);
	print_footer(result);
}

static bool status(char **argv, GError **error)
{
	return output_report(&usage, argv, "status", print_status, error);
}

const Command status_command = { "status", "Show who holds the GPUs, and who waits", status };
