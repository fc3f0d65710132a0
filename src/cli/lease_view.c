#include "cli/lease_view.h"

#include <stdio.h>

#include "base/text.h"
#include "base/units.h"
#include "cli/gpu_view.h"
#include "cli/output.h"

static char *name_user(const json_t *request)
{
	return g_strjoin("/", json_get_text(request, "tenant") ?: json_get_text(request, "user"),
			 json_get_text(request, "tenant") ? json_get_text(request, "user") : NULL,
			 NULL);
}

/* Over all of a lease's GPUs; UNKNOWN if any does not have it. */
static gint64 add_up(const json_t *lease, const char *key)
{
	gint64 sum = 0;

	json_each(gpu, json_object_get(lease, "gpus")) {
		if (json_get_number(gpu, key) == UNKNOWN)
			return UNKNOWN;
		sum += json_get_number(gpu, key);
	}
	return sum;
}

static gint64 count_processes(const json_t *gpus, const json_t *lease)
{
	g_autoptr(GHashTable) pids = g_hash_table_new(NULL, NULL);

	json_each(own, json_object_get(lease, "gpus")) {
		json_t *processes = json_object_get(json_object_get(gpus, json_get_text(own, "id")),
						    "processes");

		if (!json_is_array(processes))
			return UNKNOWN;
		json_each(process, processes)
			if (json_equal(json_object_get(process, "lease"),
				       json_object_get(lease, "id")))
				g_hash_table_add(pids,
						 GINT_TO_POINTER(json_get_number(process, "pid")));
	}
	return g_hash_table_size(pids);
}

void lease_view_print(const json_t *status)
{
	static const Column columns[] = {
		{ "LEASE" },
		{ "USER", COLUMN_CUT },
		{ "GPUS", COLUMN_RIGHT },
		{ "MEMORY", COLUMN_RIGHT },
		{ "PROCS", COLUMN_RIGHT },
		{ "AGE", COLUMN_RIGHT },
		{ "IDLE", COLUMN_RIGHT },
		{ "LEFT", COLUMN_RIGHT },
		{ "CONFINED" },
		{ "COMMAND", COLUMN_CUT },
		{ 0 },
	};
	g_autoptr(Table) table = table_new(columns);
	g_autoptr(json_t) gpus = json_index_by_id(status, "gpus");

	json_each(lease, json_object_get(status, "leases")) {
		const gint64 idle = json_get_number(lease, "idle-ms");
		const char *confinement =
			json_get_text(json_object_get(lease, "enforcement"), "confinement");

		table_add(table, json_get_text(lease, "id"));
		table_take(table, name_user(lease));
		table_add_number(table, (gint64)json_array_size(json_object_get(lease, "gpus")));
		table_take(table, gpu_view_memory(add_up(lease, "memory-used-bytes"),
						  add_up(lease, "memory-bytes")));
		table_add_number(table, count_processes(gpus, lease));
		table_take(table, output_time_since(json_get_text(lease, "since")));
		table_take(table, idle == UNKNOWN ? NULL : duration_format(idle * MILLISECOND));
		table_take(table, output_time_until(json_get_text(lease, "expires")));
		table_add(table, text_same(confinement, "cooperative") ? "no" : confinement);
		table_add(table, json_get_text(json_object_get(lease, "request"), "command"));
	}
	putchar('\n');
	table_print(table);
}

void lease_view_print_waiters(json_t *waiters)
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
