/* Which GPUs a request gets: all that it asked for, or none. */
#pragma once

#include "core/pool.h"

/* Fails with ERROR_IMPOSSIBLE, and says what the host has, if even an idle host would not do. */
bool placement_possible(const Pool *pool, const Request *request, GError **error);

/* Distinct free GPUs in PCI order, borrowed from the pool. ERROR_BUSY says who has the rest. */
GPtrArray *placement_choose(const Pool *pool, const Request *request, GError **error);

/* "1 of 8 GPUs free; in use by alice (lease 4) and bob (lease 7)" */
char *placement_describe_use(const Pool *pool);
