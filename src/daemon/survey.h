/*
 * Keeps the pool's inventory true, without polling and without waiting on a driver. The host is
 * probed at the start, and again when it is needed after a GPU's node has come or gone.
 */
#pragma once

#include "core/pool.h"
#include "daemon/watch.h"
#include "host/host.h"

typedef struct Survey Survey;

/* `on_done` is called after each probe, with the new inventory in the pool. */
Survey *survey_new(const Host *host, Pool *pool, Callback on_done, void *data);
void survey_free(Survey *survey);

/* Whether the inventory can be granted from. If not, a probe is now under way. */
bool survey_is_fresh(Survey *survey);

/* Probes again, whether or not anything seems to have changed. */
void survey_renew(Survey *survey);

/* Puts what a probe under way has found into a pool that has no GPUs yet. */
void survey_peek(Survey *survey);
