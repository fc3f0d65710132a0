#include "cli/share_view.h"

#include <stdio.h>

#include "base/units.h"
#include "cli/table.h"

static char *format_size(const json_t *object, const char *key)
{
	const gint64 bytes = json_get_number(object, key);

	return bytes == UNKNOWN ? NULL : size_format(bytes);
}

static void print_if_any(const Table *table, unsigned rows)
{
	if (rows == 0)
		return;
	putchar('\n');
	table_print(table);
}

static void print_gpus(const json_t *status)
{
	static const Column columns[] = { { "GPU", COLUMN_RIGHT },
					  { "SHARING" },
					  { "UNRESERVED", COLUMN_RIGHT },
					  { "STATE", COLUMN_WRAP },
					  { 0 } };
	g_autoptr(Table) table = table_new(columns);
	unsigned rows = 0;

	json_each(gpu, json_object_get(status, "gpus")) {
		const json_t *sharing = json_object_get(gpu, "sharing");

		if (!json_is_object(sharing))
			continue;
		table_add_number(table, json_get_number(gpu, "index"));
		table_add(table, json_get_text(sharing, "mode"));
		table_take(table, format_size(sharing, "unreserved-bytes"));
		table_take(table, g_strjoin(": ", json_get_text(sharing, "state"),
					    json_get_text(sharing, "reason"), NULL));
		rows++;
	}
	print_if_any(table, rows);
}

static void print_shares(const json_t *status)
{
	static const Column columns[] = { { "LEASE" },
					  { "GPU", COLUMN_RIGHT },
					  { "USED", COLUMN_RIGHT },
					  { "MEMORY", COLUMN_RIGHT },
					  { "HELD BY" },
					  { "COMPUTE", COLUMN_RIGHT },
					  { "HELD BY" },
					  { 0 } };
	g_autoptr(Table) table = table_new(columns);
	g_autoptr(json_t) gpus = json_index_by_id(status, "gpus");
	unsigned rows = 0;

	json_each(lease, json_object_get(status, "leases")) {
		const json_t *enforcement = json_object_get(lease, "enforcement");
		const gint64 compute = json_get_number(lease, "compute-percent");

		json_each(share, json_object_get(lease, "gpus")) {
			const bool capped = json_get_number(share, "memory-bytes") != UNKNOWN;

			if (!json_get_flag(share, "shared"))
				continue;
			table_add(table, json_get_text(lease, "id"));
			table_add_number(
				table,
				json_get_number(json_object_get(gpus, json_get_text(share, "id")),
						"index"));
			table_take(table, format_size(share, "memory-used-bytes"));
			table_take(table, format_size(share, "memory-bytes") ?: g_strdup("any"));
			table_add(table, capped ? json_get_text(enforcement, "memory") : NULL);
			table_take(table, compute == UNKNOWN
						  ? NULL
						  : g_strdup_printf("%d%%", (int)compute));
			table_add(table, json_get_text(enforcement, "compute"));
			rows++;
		}
	}
	print_if_any(table, rows);
}

void share_view_print(const json_t *status)
{
	print_gpus(status);
	print_shares(status);
}

void share_view_print_notes(const json_t *status)
{
	static const Column columns[] = {
		{ "LEASE" }, { "USER" }, { "ENDED" }, { "NOTE", COLUMN_WRAP }, { 0 }
	};
	static const char *const lists[] = { "leases", "ended" };
	g_autoptr(Table) table = table_new(columns);
	unsigned rows = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
		json_each(lease, json_object_get(status, lists[i])) {
			if (!json_get_text(lease, "note"))
				continue;
			table_add(table, json_get_text(lease, "id"));
			table_add(table, json_get_text(lease, "user"));
			table_add(table, json_get_text(lease, "reason"));
			table_add(table, json_get_text(lease, "note"));
			rows++;
		}
	}
	print_if_any(table, rows);
}
