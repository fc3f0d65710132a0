#include <stdio.h>

#include "base/text.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/gpu_view.h"
#include "cli/output.h"
#include "cli/share_view.h"

static const Usage usage = {
	.synopsis = "gpuward status [--json]",
	.description = "Show who holds each GPU, and who waits and why.",
	.examples = "  gpuward status\n"
		    "  gpuward status --json | jq -r '.leases[].user'",
};

static const json_t *find_lease(const json_t *status, const json_t *id)
{
	json_each(lease, json_object_get(status, "leases"))
		if (json_equal(json_object_get(lease, "id"), id))
			return lease;
	return NULL;
}

/* One key of each lease on a GPU, with no value twice. */
static char *list_holders(const json_t *status, const json_t *gpu, const char *key)
{
	g_autoptr(GPtrArray) values = g_ptr_array_new();

	json_each(id, json_object_get(gpu, "leases")) {
		const char *value = json_get_text(find_lease(status, id), key);

		if (value && !texts_have(values, value))
			g_ptr_array_add(values, (char *)value);
	}
	g_ptr_array_add(values, NULL);
	return values->len > 1 ? g_strjoinv(",", (char **)values->pdata) : NULL;
}

static void add_state(Table *table, const json_t *gpu, const json_t *lease)
{
	if (json_get_text(gpu, "health-reason"))
		table_add_coloured(table, "failed", RED);
	else if (json_get_flag(gpu, "drained"))
		table_add_coloured(table, lease ? "draining" : "drained", YELLOW);
	else if (!lease)
		table_add_coloured(table, "free", GREEN);
	else if (json_get_text(lease, "sharing"))
		table_add_coloured(table, "shared", YELLOW);
	else
		table_add_coloured(table, json_get_text(lease, "ending") ? "ending" : "leased",
				   YELLOW);
}

static char *name_user(const json_t *request)
{
	return g_strjoin("/", json_get_text(request, "tenant") ?: json_get_text(request, "user"),
			 json_get_text(request, "tenant") ? json_get_text(request, "user") : NULL,
			 NULL);
}

static void print_gpus(const json_t *status)
{
	static const Column columns[] = {
		GPU_COLUMNS, { "STATE" }, { "LEASE" }, { "USER", COLUMN_CUT }, { 0 }
	};
	g_autoptr(Table) table = table_new(columns);
	json_t *gpus = json_object_get(status, "gpus");

	json_each(gpu, gpus) {
		const json_t *lease =
			find_lease(status, json_array_get(json_object_get(gpu, "leases"), 0));

		gpu_view_add(table, gpu);
		add_state(table, gpu, lease);
		table_take(table, list_holders(status, gpu, "id"));
		table_take(table, list_holders(status, gpu, "user"));
	}
	gpu_view_print(table, status);
}

static void print_leases(json_t *leases)
{
	static const Column columns[] = {
		{ "LEASE" },
		{ "USER" },
		{ "GPUS", COLUMN_RIGHT },
		{ "AGE", COLUMN_RIGHT },
		{ "LEFT", COLUMN_RIGHT },
		{ "CONFINEMENT" },
		{ "COMMAND", COLUMN_CUT },
		{ 0 },
	};
	g_autoptr(Table) table = table_new(columns);

	json_each(lease, leases) {
		table_add(table, json_get_text(lease, "id"));
		table_take(table, name_user(lease));
		table_add_number(table, (gint64)json_array_size(json_object_get(lease, "gpus")));
		table_take(table, output_time_since(json_get_text(lease, "since")));
		table_take(table, output_time_until(json_get_text(lease, "expires")));
		table_add(table,
			  json_get_text(json_object_get(lease, "enforcement"), "confinement"));
		table_add(table, json_get_text(json_object_get(lease, "request"), "command"));
	}
	putchar('\n');
	table_print(table);
}

static void print_waiters(json_t *waiters)
{
	static const Column columns[] = {
		{ "QUEUE" },
		{ "USER" },
		{ "GPUS", COLUMN_RIGHT },
		{ "WAITED", COLUMN_RIGHT },
		{ "REASON", COLUMN_WRAP },
		{ 0 },
	};
	g_autoptr(Table) table = table_new(columns);

	json_each(waiter, waiters) {
		const gint64 count = json_get_number(json_object_get(waiter, "request"), "gpus");

		table_add_number(table, json_get_number(waiter, "place"));
		table_take(table, name_user(waiter));
		table_take(table,
			   count == UNKNOWN ? g_strdup("all") : g_strdup_printf("%d", (int)count));
		table_take(table, output_time_since(json_get_text(waiter, "since")));
		table_add(table, json_get_text(waiter, "reason"));
	}
	putchar('\n');
	table_print(table);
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
		print_leases(leases);
	share_view_print(result);
	if (json_array_size(waiters) > 0)
		print_waiters(waiters);
	share_view_print_notes(result);
}

static bool status(char **argv, GError **error)
{
	return output_report(&usage, argv, "status", print_status, error);
}

const Command status_command = { "status", "Show who holds the GPUs, and who waits", status };
