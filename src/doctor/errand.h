/* A question that may never be answered, by a driver, a daemon or a file system: a child asks it.
 */
#pragma once

#include "base/units.h"
#include "host/child.h"

/* For a daemon or an engine to answer, or a file to be read. */
#define ERRAND_PATIENCE (5 * SECOND)

typedef struct Errand Errand;

/* Runs in the child, and returns an object. */
typedef json_t *(*ErrandWork)(const Host *host, const void *data);

Errand *errand_start(const Host *host, ErrandWork work, const void *data, gint64 patience);

/* Frees the errand, and returns what its work did. Being too late is ERROR_BUSY. */
json_t *errand_finish(Errand *errand, GError **error);
