#include "cli/gpu_view.h"

#include <stdio.h>

#include "base/text.h"
#include "base/units.h"

void gpu_view_add(Table *table, const json_t *gpu)
{
	const gint64 memory = json_get_number(gpu, "memory-bytes");

	table_take(table, g_strdup_printf("%d", (int)json_get_number(gpu, "index")));
	table_add(table, json_get_text(gpu, "name"));
	table_take(table, memory == UNKNOWN ? NULL : size_format(memory));
}

void gpu_view_print(Table *table, json_t *gpus)
{
	if (json_array_size(gpus) == 0) {
		puts("This host has no GPU.");
		return;
	}
	table_print(table);
	json_each(gpu, gpus) {
		g_autofree char *reason = text_printable(json_get_text(gpu, "health-reason") ?: "");

		if (*reason)
			printf("GPU %d: %s\n", (int)json_get_number(gpu, "index"), reason);
	}
}
