/* What `list` and `status` both show of a GPU. */
#pragma once

#include "base/json.h"
#include "cli/table.h"

#define GPU_COLUMNS                                      \
	{ "GPU", COLUMN_RIGHT }, { "NAME", COLUMN_CUT }, \
	{                                                \
		"MEMORY", COLUMN_RIGHT                   \
	}

/* Adds the cells of GPU_COLUMNS. */
void gpu_view_add(Table *table, const json_t *gpu);

/* Prints the table, and below it what is wrong with any GPU. */
void gpu_view_print(Table *table, const json_t *listing);
