#include "cli/gpu_view.h"

#include <stdio.h>

#include "base/units.h"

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
