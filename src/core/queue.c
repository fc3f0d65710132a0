#include "base/array.h"
#include "core/pass.h"

Queue *queue_new(Pool *pool, const Policy *policy)
{
	Queue *queue = g_new(Queue, 1);

	*queue = (Queue){
		.pool = pool,
		.policy = policy,
		.turns = turns_new(),
		.wishes = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.demands = demands_new(),
		.quota_wakeup = FOREVER,
	};
	return queue;
}

void queue_free(Queue *queue)
{
	turns_free(queue->turns);
	g_hash_table_unref(queue->demands);
	g_hash_table_unref(queue->wishes);
	g_free(queue);
}

static bool enter(Queue *queue, Wish *wish, bool new, GError **error)
{
	if (!wish_resolve(wish, queue->demands, queue->policy, queue->pool, error))
		return false;
	wish->turn.weight = wish->demand->weight;
	turns_add(queue->turns, &wish->turn, wish->request,
		  wish->tenant ? wish->tenant->priority : 0, new);
	return true;
}

bool queue_add(Queue *queue, Request *request, GError **error)
{
	g_autofree Wish *wish = g_new(Wish, 1);

	*wish = (Wish){ .request = request, .turn = { .data = wish, .serial = queue->arrivals++ } };
	if (!enter(queue, wish, true, error))
		return false;
	const GList *earlier = wish->turn.link.prev;

	/* Asking again does not earn a user a fresh hold on the quota. */
	if (earlier)
		wish->hold = ((const Wish *)((const Turn *)earlier->data)->data)->hold;
	return g_hash_table_insert(queue->wishes, request, g_steal_pointer(&wish));
}

void queue_remove(Queue *queue, const Request *request)
{
	Wish *wish = g_hash_table_lookup(queue->wishes, request);

	if (!wish)
		return;
	turns_remove(&wish->turn);
	wish_release(wish, queue->demands);
	g_hash_table_remove(queue->wishes, request);
}

unsigned queue_length(const Queue *queue)
{
	return g_hash_table_size(queue->wishes);
}

typedef struct {
	Pass *pass;
	const Wish *found;
} Search;

static bool look_at(Turn *turn, void *data)
{
	Search *search = data;

	if (pass_admits(search->pass, turn->data)) {
		search->found = turn->data;
		return false;
	}
	return !pass_go_by(search->pass, turn->data) || pass_has_hope(search->pass);
}

Request *queue_next(Queue *queue, gint64 now, GPtrArray **gpus)
{
	g_auto(Pass) pass = pass_begin(queue, now);
	Search search = { &pass };

	pass.decides = true;
	pass_lapse_holds(&pass);
	if (pass_has_hope(&pass))
		turns_walk(queue->turns, look_at, &search);
	queue->quota_wakeup = pass.quota_wakeup;
	if (!search.found) {
		pass_start_holds(&pass);
		return NULL;
	}
	*gpus = pass_choose(&pass, search.found);
	return search.found->request;
}

Lease *queue_grant(Queue *queue, Request *request, const GPtrArray *gpus, Now now)
{
	Wish *wish = g_hash_table_lookup(queue->wishes, request);
	Lease *lease = lease_new(request, now);

	lease->deadline = wish->time == FOREVER ? FOREVER : now.monotonic + wish->time;
	array_foreach(const Gpu, gpu, gpus)
		g_ptr_array_add(lease->gpus, gpu_ref_to(gpu));
	portion_fill(&wish->demand->placement->portion, gpus, lease);
	wish->demand->hold = (Hold){ 0 };
	turns_charge(&wish->turn);
	queue_remove(queue, request);
	return lease;
}

void queue_add_lease(Queue *queue, Lease *lease)
{
	pool_add_lease(queue->pool, lease);
	turns_hold(queue->turns, lease->request, lease_weight(lease));
}

void queue_remove_lease(Queue *queue, Lease *lease)
{
	pool_remove_lease(queue->pool, lease);
	turns_hold(queue->turns, lease->request, -lease_weight(lease));
}

static void note_hold(void *key, void *demand, void *soonest)
{
	*(gint64 *)soonest = MIN(*(gint64 *)soonest, ((Demand *)demand)->hold.until ?: FOREVER);
}

gint64 queue_wakeup(const Queue *queue)
{
	gint64 soonest = queue_length(queue) > 0 ? queue->quota_wakeup : FOREVER;

	g_hash_table_foreach(queue->demands, note_hold, &soonest);
	return soonest;
}

static int by_arrival(const void *a, const void *b)
{
	const gint64 left = ((const Wish *)a)->turn.serial, right = ((const Wish *)b)->turn.serial;

	return (left > right) - (left < right);
}

/* The old demands point at GPUs and labels that may be gone, so only their holds are read. */
void queue_review(Queue *queue, const Policy *policy, const QueueReview *review)
{
	G_GNUC_UNUSED g_autoptr(GHashTable) old_demands = g_steal_pointer(&queue->demands);
	g_autoptr(GList) wishes = g_list_sort(g_hash_table_get_values(queue->wishes), by_arrival);
	g_autoptr(GPtrArray) refused = g_ptr_array_new(), errors = array_new(g_error_free);

	queue->policy = policy;
	queue->demands = demands_new();
	for (const GList *link = wishes; link; link = link->next)
		turns_remove(&((Wish *)link->data)->turn);
	for (const GList *link = wishes; link; link = link->next) {
		Wish *wish = link->data;
		const Demand *old = wish->demand;
		GError *error = NULL;

		if (review->keeps(wish->request, review->data, &error) &&
		    enter(queue, wish, false, &error)) {
			wish->demand->hold = old->hold;
			continue;
		}
		g_ptr_array_add(refused, wish->request);
		g_ptr_array_add(errors, error);
		g_hash_table_remove(queue->wishes, wish->request);
	}
	for (unsigned i = 0; i < refused->len; i++)
		review->refuse(refused->pdata[i], errors->pdata[i], review->data);
}
