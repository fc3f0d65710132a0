/*
 * The order in which requests are served: first come, first served. Nobody passes a waiter, so no
 * stream of small requests can starve a large one. The exception is a waiter that needs GPUs which
 * are out of service: it keeps its place, and until they are back it holds nobody up.
 *
 * A queue is a GQueue of Request, which it does not own.
 */
#pragma once

#include "core/pool.h"

/* The waiter whose turn it is, or NULL. */
Request *queue_first(const GQueue *queue, const Pool *pool);

/*
 * The GPUs for a request that has `ahead` waiters before it; a newcomer has the whole queue. Fails
 * with ERROR_IMPOSSIBLE, or with ERROR_BUSY and the reason to wait.
 */
GPtrArray *queue_decide(const GQueue *queue, const Pool *pool, const Request *request,
			unsigned ahead, GError **error);

/* The waiters as `status` prints them to `viewer`. */
json_t *queue_to_json(const GQueue *queue, const Pool *pool, uid_t viewer);
