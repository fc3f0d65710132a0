#include "core/succession.h"

#include "base/array.h"
#include "core/pass.h"

/* A queue with no waiters, on a pool that borrows the real one's inventory and leases. */
static Queue *trial_new(const Queue *real, const GPtrArray *old, const GPtrArray *regained)
{
	Queue *trial = queue_new(pool_new(), real->policy);

	pool_set_inventory(trial->pool, real->pool->inventory);
	array_foreach(GpuRef, gpu, real->pool->kept)
		if (!regained || !g_ptr_array_find((GPtrArray *)regained, gpu, NULL))
			g_ptr_array_add(trial->pool->kept, gpu);
	array_foreach(Lease, lease, real->pool->leases)
		if (!g_ptr_array_find((GPtrArray *)old, lease, NULL))
			queue_add_lease(trial, lease);
	return trial;
}

static void trial_free(Queue *trial)
{
	Pool *pool = trial->pool;

	queue_free(trial);
	pool->inventory = inventory_new();
	pool_free(pool);
}

static bool any_covers(const GPtrArray *leases, const Gpu *gpu)
{
	array_foreach(const Lease, lease, leases)
		if (lease_covers(lease, gpu))
			return true;
	return false;
}

static void copy_holds(const Pass *real, const GPtrArray *old, const Wish *wish, Pass *pass)
{
	for (unsigned i = 0; i < pass->free->len; i++) {
		FreeGpu *entry = &g_array_index(pass->free, FreeGpu, i);
		const FreeGpu *held = pass_hindrance(real, wish, entry->gpu);

		if (held && !any_covers(old, entry->gpu))
			*entry = *held;
	}
}

static bool is_running(const Request *request)
{
	return request->assignment && request->assignment->running;
}

static Lease *place(Queue *trial, const Pass *real, const GPtrArray *old, Request *request, Now now,
		    GError **error)
{
	trial->pool->drains_lifted = is_running(request);
	if (!queue_add(trial, request, error))
		return NULL;
	const Wish *wish = g_hash_table_lookup(trial->wishes, request);
	g_auto(Pass) pass = pass_begin(trial, now.monotonic);
	const bool fits_alone = pass_admits(&pass, wish);

	if (!is_running(request))
		copy_holds(real, old, wish, &pass);
	if (!pass_admits(&pass, wish)) {
		g_autofree char *reason =
			fits_alone ? g_strdup("the free ones are held back for others who wait")
				   : queue_reason(trial, request, now.monotonic);

		fail(error, ERROR_BUSY, "too few GPUs are free: %s", reason);
		return NULL;
	}
	g_autoptr(GPtrArray) gpus = pass_choose(&pass, wish);
	Lease *lease = queue_grant(trial, request, gpus, now);

	queue_add_lease(trial, lease);
	return lease;
}

/* One that cannot be met at all has none. */
static unsigned count_choices(Queue *trial, Request *request)
{
	if (!queue_add(trial, request, NULL))
		return 0;
	const Wish *wish = g_hash_table_lookup(trial->wishes, request);
	const unsigned choices = wish->demand->placement->gpus->len;

	queue_remove(trial, request);
	return choices;
}

static int choosiest_first(const void *a, const void *b, void *trial)
{
	return (int)count_choices(trial, *(Request *const *)a) -
	       (int)count_choices(trial, *(Request *const *)b);
}

GPtrArray *succession_plan(Queue *queue, const GPtrArray *old, const GPtrArray *regained,
			   GPtrArray *requests, Now now, const Request **culprit, GError **error)
{
	g_autoptr(GPtrArray) leases = array_new(lease_free);
	g_auto(Pass) real = pass_begin(queue, now.monotonic);
	Queue *trial = trial_new(queue, old, regained);
	gint64 deadline = FOREVER;

	pass_go_by_all(&real);
	array_foreach(const Lease, lease, old)
		deadline = queue_length(queue) > 0 ? MIN(deadline, lease->deadline) : FOREVER;
	g_ptr_array_sort_with_data(requests, choosiest_first, trial);
	for (Lease *lease; requests->len > 0 &&
			   (lease = place(trial, &real, old, requests->pdata[0], now, error));) {
		g_ptr_array_steal_index(requests, 0);
		g_ptr_array_add(leases, lease);
		lease->deadline = MIN(lease->deadline, deadline);
	}
	trial_free(trial);
	*culprit = requests->len > 0 ? requests->pdata[0] : NULL;
	return *culprit ? NULL : g_steal_pointer(&leases);
}

GPtrArray *succession_wanted(const Queue *queue, const GPtrArray *old)
{
	g_autoptr(GList) requests = g_hash_table_get_keys(queue->wishes);
	g_autoptr(GHashTable) served = g_hash_table_new(NULL, NULL);
	Queue *trial = trial_new(queue, old, NULL);
	GPtrArray *gpus = g_ptr_array_new();

	for (const GList *link = requests; link; link = link->next) {
		const Wish *wish = queue_add(trial, link->data, NULL)
					   ? g_hash_table_lookup(trial->wishes, link->data)
					   : NULL;

		if (!wish || g_hash_table_contains(served, wish->demand))
			continue;
		g_auto(Pass) pass = pass_begin(trial, 0);

		if (pass_admits(&pass, wish) && g_hash_table_add(served, wish->demand))
			g_ptr_array_extend(gpus, wish->demand->placement->gpus, NULL, NULL);
	}
	trial_free(trial);
	return gpus;
}

static bool admits(Queue *trial, Request *request)
{
	if (!queue_add(trial, request, NULL))
		return false;
	g_auto(Pass) pass = pass_begin(trial, 0);
	const bool admitted = pass_admits(&pass, g_hash_table_lookup(trial->wishes, request));

	queue_remove(trial, request);
	return admitted;
}

bool succession_admits(const Queue *queue, const GPtrArray *old, Request *request)
{
	Queue *trial = trial_new(queue, old, NULL);

	trial->pool->drains_lifted = is_running(request);
	const bool admitted = admits(trial, request);

	trial_free(trial);
	return admitted;
}

/* The first in line of those who could start only if the `old` leases ended. */
static Request *find_helped(const Queue *queue, const GPtrArray *old)
{
	g_autoptr(GPtrArray) order = turns_forecast(queue->turns), none = g_ptr_array_new();
	Queue *with = trial_new(queue, none, NULL), *without = trial_new(queue, old, NULL);
	Request *helped = NULL;

	array_foreach(const Turn, turn, order) {
		Request *request = ((const Wish *)turn->data)->request;

		if (!helped && admits(without, request) && !admits(with, request))
			helped = request;
	}
	trial_free(with);
	trial_free(without);
	return helped;
}

void succession_keep_needed(const Queue *queue, GPtrArray *old)
{
	Request *helped = old->len > 0 ? find_helped(queue, old) : NULL;

	for (unsigned i = old->len; i-- > 0;) {
		Lease *lease = g_ptr_array_steal_index(old, i);

		if (helped && !succession_admits(queue, old, helped))
			g_ptr_array_insert(old, (int)i, lease);
	}
}
