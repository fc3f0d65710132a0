/* What commands print besides tables. */
#pragma once

#include "base/json.h"

#define JSON_OPTION(value)                             \
	{                                              \
		"json", 0, NULL, "Print JSON", (value) \
	}

void output_json(const json_t *value);

/* Passes a result's "warnings" on to stderr. */
void output_warnings(const json_t *result);

/* Fails if anything could not be written. */
bool output_flush(GError **error);
