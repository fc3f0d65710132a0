/*
 * Several leases at once in the place of others, all or none, as when an application is replaced.
 *
 * The new ones do not queue for the GPUs that the old ones have. They get no others that are held
 * back for a waiter, and while anyone waits they end no later than the old ones would have.
 */
#pragma once

#include "core/queue.h"

/*
 * A lease, with no id yet, for each of the requests, as if the `old` leases had ended. The queue is
 * left as it was. The requests must have their tenants, and each that gets a lease is taken out of
 * its array. On failure, `*culprit` is the one that could not be met.
 * `regained` are those of the pool's kept GPUs that are kept for these; it may be NULL.
 */
GPtrArray *succession_plan(Queue *queue, const GPtrArray *old, const GPtrArray *regained,
			   GPtrArray *requests, Now now, const Request **culprit, GError **error);

/* Whether the request could start if the `old` leases ended and nobody else waited. */
bool succession_admits(const Queue *queue, const GPtrArray *old, Request *request);

/*
 * The GPUs, borrowed, that are wanted by those waiters who could start if the `old` leases ended.
 */
GPtrArray *succession_wanted(const Queue *queue, const GPtrArray *old);

/*
 * Leaves in `old` only leases that must all end for some waiter to start, and the earlier ones
 * where there is a choice. None is left if their ends help nobody.
 */
void succession_keep_needed(const Queue *queue, GPtrArray *old);
