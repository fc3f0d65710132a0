/*
 * The requests that wait, and the decision of which is granted next.
 *
 * They are looked at in the order of turns.h. One that is over a quota, or needs GPUs that are out
 * of service, is passed over. One that lacks enough free GPUs holds back those that are free, so
 * that small requests cannot starve it; but a timed request may use them if it will be done first.
 * In the same way it holds back GPUs that are shared, which then empty; and a large one that is
 * over a quota holds back the rest of that quota.
 *
 * Holding back is bounded. If the wait outlasts the policy's hold time, the leases in the way are
 * taken to be services, and nothing is held back until enough of them have ended. Each further hold
 * is twice as long, so a stream of long jobs cannot starve a request either.
 *
 * The queue borrows its pool, its policy and its requests. Times are on the monotonic clock.
 */
#pragma once

#include "core/policy.h"
#include "core/pool.h"

typedef struct Queue Queue;

Queue *queue_new(Pool *pool, const Policy *policy);
void queue_free(Queue *queue);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Queue, queue_free)

/*
 * Fails if the policy forbids the request, or only a repair could meet it. Its tenant must be set.
 */
bool queue_add(Queue *queue, Request *request, GError **error);
void queue_remove(Queue *queue, const Request *request);
unsigned queue_length(const Queue *queue);

/* The request to be granted now, which stays in the queue, and its GPUs, borrowed; or NULL. */
Request *queue_next(Queue *queue, gint64 now, GPtrArray **gpus);

/* Takes that request out, and makes its lease, with no id yet. The lease owns the request. */
Lease *queue_grant(Queue *queue, Request *request, const GPtrArray *gpus, Now now);

/* Leases enter and leave the pool through these, so that they count against their owners. */
void queue_add_lease(Queue *queue, Lease *lease);
void queue_remove_lease(Queue *queue, Lease *lease);

/* When queue_next may answer differently with no other change; or FOREVER. */
gint64 queue_wakeup(const Queue *queue);

/*
 * To be called at once after the pool's GPUs have changed, or with a new policy. `keeps` sees each
 * request first, and may set its tenant. `refuse` hears of each that has had to leave the queue.
 */
typedef struct {
	bool (*keeps)(Request *request, void *data, GError **error);
	void (*refuse)(Request *request, const GError *error, void *data);
	void *data;
} QueueReview;

void queue_review(Queue *queue, const Policy *policy, const QueueReview *review);

/* queue_report.c: */

/* Why a request in the queue waits. */
char *queue_reason(Queue *queue, const Request *request, gint64 now);

/*
 * The same as "reason", with its "place", how many are "waiting", and in "ends-ms" when the next
 * timed leases on its GPUs end.
 */
json_t *queue_place_to_json(Queue *queue, const Request *request, gint64 now);

/* Whether the lease's end would help anyone who has waited since before `asked_at`. */
bool queue_wants(const Queue *queue, const Lease *lease, gint64 asked_at);

/* The waiters as `status` prints them: the viewer's own, and any that want one of `visible`. */
json_t *queue_to_json(Queue *queue, uid_t viewer, const GPtrArray *visible, gint64 now);

/* What `explain` prints of a request that is not in the queue. Fails if the policy forbids it. */
json_t *queue_explain(Queue *queue, Request *request, const GPtrArray *visible, gint64 now,
		      GError **error);
