#include "cli/gpu_view.h"

#include <stdio.h>

#include "base/text.h"
#include "base/units.h"

/* Three digits at most, in GiB. */
static char *format_gibibytes(gint64 bytes)
{
	const double size = (double)bytes / (1024.0 * MEBIBYTE);

	return bytes == UNKNOWN ? g_strdup("-")
				: g_strdup_printf(bytes > 0 && size < 9.95 ? "%.1f" : "%.0f", size);
}

char *gpu_view_memory(gint64 used, gint64 total)
{
	g_autofree char *part = format_gibibytes(used), *whole = format_gibibytes(total);

	if (total != UNKNOWN)
		return g_strdup_printf("%s/%sG", part, whole);
	return used == UNKNOWN ? NULL : g_strconcat(part, "G", NULL);
}

void gpu_view_add(Table *table, const json_t *gpu)
{
	const gint64 memory = json_get_number(gpu, "memory-bytes");

	table_add_number(table, json_get_number(gpu, "index"));
	table_add(table, json_get_text(gpu, "name") ?: json_get_text(gpu, "vendor"));
	table_take(table, memory == UNKNOWN ? NULL : size_format(memory));
}

void gpu_view_print(Table *table, const json_t *listing)
{
	json_t *gpus = json_object_get(listing, "gpus");

	if (json_array_size(gpus) == 0) {
		puts(json_get_flag(listing, "filtered")
			     ? "No GPU here is granted to you, or matches."
			     : "This host has no GPU.");
		return;
	}
	table_print(table);
	json_each(gpu, gpus) {
		const int index = (int)json_get_number(gpu, "index");

		if (json_get_text(gpu, "health-reason"))
			table_print_note("GPU %d: %s", index, json_get_text(gpu, "health-reason"));
		if (json_get_text(gpu, "drain-reason"))
			table_print_note("GPU %d is drained: %s", index,
					 json_get_text(gpu, "drain-reason"));
	}
}
