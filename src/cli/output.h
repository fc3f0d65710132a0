/* What commands print besides tables. */
#pragma once

#include "base/json.h"
#include "base/options.h"

#define JSON_OPTION(value)                             \
	{                                              \
		"json", 0, NULL, "Print JSON", (value) \
	}

void output_json(const json_t *value);

/* From now to a moment of the JSON, and from one to now. NULL gives NULL. */
char *output_time_until(const char *moment);
char *output_time_since(const char *moment);

/* Passes a result's "warnings" on to stderr. */
void output_warnings(const json_t *result);

/* The same for a list of texts, each after "warning: ". */
void output_as_warnings(json_t *warnings);

/* A whole command that takes only --json, asks the daemon, and prints its result. */
bool output_report(const Usage *usage, char **argv, const char *operation,
		   void (*print)(const json_t *result), GError **error);

/* Replaces the file in one step; or with NULL prints the text, with `json` under `key`. */
bool output_document(const char *key, const char *text, const char *file, bool json,
		     GError **error);

/* Fails if anything could not be written. */
bool output_flush(GError **error);
