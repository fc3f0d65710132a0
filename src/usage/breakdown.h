/* A breakdown: the stints of a period, summed by user, tenant, label, GPU or day. */
#pragma once

#include "core/policy.h"
#include "core/stint.h"

enum { BREAKDOWN_MAX_DAYS = 3700, BREAKDOWN_MAX_ROWS = 50000 };

typedef enum { BY_USER, BY_TENANT, BY_LABEL, BY_GPU, BY_DAY } Grouping;

/* Fails with ERROR_INVALID. */
bool grouping_parse(const char *name, Grouping *by, GError **error);
const char *grouping_name(Grouping by);

typedef struct Breakdown Breakdown;

/*
 * `bounds` holds moments (gint64) in their order: the period's start, by day each midnight within
 * it, and its end. The daemon knows nothing else of the caller's time zone.
 */
Breakdown *breakdown_new(Grouping by, GArray *bounds);
void breakdown_free(Breakdown *breakdown);

/* Counts the part of it that lies in the period. */
void breakdown_add(Breakdown *breakdown, const Stint *stint);

/*
 * What `usage` prints, but that days have no names yet. A GPU counts for each of `labels` (Label)
 * that it has in the inventory. Fails with ERROR_LIMIT.
 */
json_t *breakdown_to_json(const Breakdown *breakdown, const Inventory *inventory,
			  const GPtrArray *labels, GError **error);
