/* Which GPUs a request gets: all that it asked for, or none. */
#pragma once

#include "core/pool.h"

/* Fails with ERROR_IMPOSSIBLE, and says what the host has, if only a repair could meet it. */
bool placement_possible(const Pool *pool, const Request *request, GError **error);

/* Whether it needs GPUs that are out of service for now, so that no lease's end would help. */
bool placement_is_stalled(const Pool *pool, const Request *request);

/* The best-connected free GPUs, in PCI order, borrowed from the pool. ERROR_BUSY says why not. */
GPtrArray *placement_choose(const Pool *pool, const Request *request, GError **error);

/* "1 of 8 GPUs free, 1 drained; in use by alice (lease 4) and bob (lease 7)" */
char *placement_describe_use(const Pool *pool);
