/* What several commands show of a GPU. */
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

/* "5.1/24G", or with an UNKNOWN total "5.1G". */
char *gpu_view_memory(gint64 used, gint64 total);

/* Prints the table, and below it what is wrong with any GPU. */
void gpu_view_print(Table *table, const json_t *listing);
