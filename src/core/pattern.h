/* Patterns over what `list` shows of a GPU: vendor == "NVIDIA", memory >= "4 GiB" */
#pragma once

#include "core/gpu.h"

enum { PATTERN_MAX_BYTES = 4096 };

typedef struct Pattern Pattern;

/* A failure is ERROR_INVALID, and sets *column, which counts characters from 1. */
Pattern *pattern_parse_at(const char *text, unsigned *column, GError **error);

/* The same, with the pattern and the column in the message. */
Pattern *pattern_parse(const char *text, GError **error);

void pattern_free(Pattern *pattern);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pattern, pattern_free)

/* A comparison with an unknown value is false, whatever its operator. */
bool pattern_matches(const Pattern *pattern, const Gpu *gpu);

/* Whether any one of them does. */
bool patterns_match(const GPtrArray *patterns, const Gpu *gpu);

/* Whether it matches, leaving aside the fields that only NVML gives. */
bool pattern_may_match(const Pattern *pattern, const Gpu *gpu);

/* The first comparison that fails, as it was written, or NULL. */
const char *pattern_mismatch(const Pattern *pattern, const Gpu *gpu);

bool pattern_reads(const Pattern *pattern, const char *field);

/*
 * A list, for a translator, with each comparison's "field", "operator", "value", "number" and how
 * it was "written".
 */
json_t *pattern_to_json(const Pattern *pattern);

/* Globs as patterns have them, in any letter case. */
bool glob_matches(const char *glob, const char *text);
