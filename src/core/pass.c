#include "core/pass.h"

#include "base/array.h"

enum { MAX_DOUBLINGS = 16 };

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is declared
#define free_foreach(entry, pass)                            \
	for (FreeGpu *entry = (FreeGpu *)(pass)->free->data; \
	     entry && entry < (FreeGpu *)(pass)->free->data + (pass)->free->len; entry++)
// NOLINTEND(bugprone-macro-parentheses)

static void reset_demand(void *key, void *data, void *unused)
{
	Demand *demand = data;

	demand->too_long = UNKNOWN;
	demand->has_held = false;
}

Pass pass_begin(const Queue *queue, gint64 now)
{
	const Pass pass = { queue, now, g_array_new(FALSE, FALSE, sizeof(FreeGpu)),
			    .quota_wakeup = FOREVER };

	array_foreach(Gpu, gpu, queue->pool->inventory->gpus)
		if (!pool_holder(queue->pool, gpu) && gpu_in_service(gpu))
			g_array_append_vals(pass.free, &(FreeGpu){ .gpu = gpu }, 1);
	g_hash_table_foreach(queue->demands, reset_demand, NULL);
	return pass;
}

void pass_end(Pass *pass)
{
	g_array_unref(pass->free);
}

/* A time of 0 passes every hold. */
static bool is_open(const Pass *pass, const FreeGpu *entry, gint64 time)
{
	return !entry->held_for || time == 0 || time <= entry->gap_end - pass->now;
}

static GPtrArray *list_open(const Pass *pass, const Demand *demand, gint64 time)
{
	GPtrArray *gpus = g_ptr_array_new();

	free_foreach(entry, pass)
		if (placement_allows(demand->placement, entry->gpu) && is_open(pass, entry, time))
			g_ptr_array_add(gpus, entry->gpu);
	return gpus;
}

static bool fits(const Pass *pass, Demand *demand, gint64 time)
{
	if (demand->count > pass->free->len ||
	    (demand->too_long != UNKNOWN && time >= demand->too_long))
		return false;
	g_autoptr(GPtrArray) gpus = list_open(pass, demand, time);

	if (placement_capacity(demand->placement, gpus) >= demand->count)
		return true;
	demand->too_long = time;
	return false;
}

static bool shares_quota(const Wish *holder, const Request *other)
{
	return g_strcmp0(holder->request->tenant, other->tenant) == 0 &&
	       (!wish_is_over_user_quota(holder) ||
		g_str_equal(holder->request->user->name, other->user->name));
}

const Wish *pass_quota_hindrance(const Pass *pass, const Wish *wish)
{
	const Wish *holder = pass->quota_holder;

	return holder && shares_quota(holder, wish->request) &&
			       wish->time > holder->hold.until - pass->now
		       ? holder
		       : NULL;
}

bool pass_admits(const Pass *pass, const Wish *wish)
{
	return !wish_is_over_quota(wish) && !pass_quota_hindrance(pass, wish) &&
	       fits(pass, wish->demand, wish->time);
}

GPtrArray *pass_choose(const Pass *pass, const Wish *wish)
{
	g_autoptr(GPtrArray) gpus = list_open(pass, wish->demand, wish->time);

	return placement_choose(wish->demand->placement, gpus, wish->demand->count);
}

static gboolean shortest_fits(void *key, void *data, void *pass)
{
	Demand *demand = data;
	const Wish *shortest = g_sequence_get(g_sequence_get_begin_iter(demand->times));

	return fits(pass, demand, shortest->time);
}

bool pass_has_hope(const Pass *pass)
{
	return pass->free->len > 0 &&
	       g_hash_table_find(pass->queue->demands, shortest_fits, (void *)pass);
}

/* Whether it needs a GPU of a lease that has outlasted its hold already. */
static bool is_behind_services(const Pass *pass, const Demand *demand)
{
	if (demand->hold.lapses == 0)
		return false;
	g_autoptr(GPtrArray) gpus = g_ptr_array_new();

	array_foreach(Gpu, gpu, demand->placement->gpus) {
		const Lease *lease = pool_holder(pass->queue->pool, gpu);

		if (gpu_in_service(gpu) && (!lease || lease->id > demand->hold.services_until))
			g_ptr_array_add(gpus, gpu);
	}
	return placement_capacity(demand->placement, gpus) < demand->count;
}

static gint64 free_by(const Pool *pool, const Gpu *gpu)
{
	const Lease *lease = pool_holder(pool, gpu);

	return lease ? MIN(lease->deadline, lease->kill_at) : 0;
}

static int by_time_free(const void *left, const void *right, void *pool)
{
	const gint64 a = free_by(pool, *(Gpu *const *)left),
		     b = free_by(pool, *(Gpu *const *)right);

	return (a > b) - (a < b);
}

/* When the deadlines of today's leases will have freed enough GPUs; or FOREVER. */
static gint64 latest_start(const Pass *pass, const Demand *demand)
{
	Pool *pool = pass->queue->pool;
	g_autoptr(GPtrArray) timed = g_ptr_array_new(), freed = g_ptr_array_new();

	array_foreach(Gpu, gpu, demand->placement->gpus)
		if (free_by(pool, gpu) != FOREVER && gpu_in_service(gpu))
			g_ptr_array_add(timed, gpu);
	g_ptr_array_sort_with_data(timed, by_time_free, pool);
	array_foreach(Gpu, gpu, timed) {
		g_ptr_array_add(freed, gpu);
		if (freed->len >= demand->count &&
		    placement_capacity(demand->placement, freed) >= demand->count)
			return free_by(pool, gpu);
	}
	return FOREVER;
}

static gint64 end_of_hold(const Pass *pass, const Hold *hold)
{
	const gint64 length = pass->queue->policy->hold_time;
	const gint64 factor = (gint64)1 << MIN(hold->lapses, MAX_DOUBLINGS);

	return hold->until
		       ?: pass->now +
				  (length > DURATION_MAX / factor ? DURATION_MAX : length * factor);
}

static void lapse_if_over(const Pass *pass, Hold *hold)
{
	const GPtrArray *leases = pass->queue->pool->leases;

	if (hold->until && hold->until <= pass->now)
		*hold = (Hold){ 0, hold->lapses + 1,
				leases->len ? ((Lease *)leases->pdata[leases->len - 1])->id : 0 };
}

static bool quota_is_behind_services(const Pass *pass, const Wish *wish)
{
	const Tenant *tenant = wish->tenant;
	unsigned held = 0;

	for (unsigned i = 0; wish->hold.lapses && i < pass->queue->pool->leases->len; i++) {
		const Lease *lease = pass->queue->pool->leases->pdata[i];

		if (lease->id <= wish->hold.services_until && shares_quota(wish, lease->request))
			held += lease->gpus->len;
	}
	return held + wish->demand->count >
	       (wish_is_over_user_quota(wish) ? tenant->max_gpus_per_user : tenant->max_gpus);
}

/*
 * A stream of small requests from its own side could keep a large one over the quota for ever. The
 * holds of those behind it run at the same time, so that they do not add up.
 */
static void hold_quota(Pass *pass, Wish *wish)
{
	if (wish->demand->count == 1)
		return;
	if (pass->decides)
		lapse_if_over(pass, &wish->hold);
	if (quota_is_behind_services(pass, wish))
		return;
	if (pass->decides)
		wish->hold.until = end_of_hold(pass, &wish->hold);
	if (wish->hold.until > pass->now &&
	    !(pass->quota_holder && shares_quota(pass->quota_holder, wish->request))) {
		pass->quota_holder = wish;
		pass->quota_wakeup = MIN(pass->quota_wakeup, wish->hold.until);
	}
}

/* Adds a GPU to those that one lease could have together, unless labels' caps forbid it. */
static bool add_if_of_use(const Placement *placement, GPtrArray *gpus, Gpu *gpu)
{
	if (!placement_allows(placement, gpu))
		return false;
	g_ptr_array_add(gpus, gpu);
	if (placement_capacity(placement, gpus) == gpus->len)
		return true;
	g_ptr_array_remove(gpus, gpu);
	return false;
}

bool pass_go_by(Pass *pass, Wish *wish)
{
	Demand *demand = wish->demand;
	gint64 gap_end = UNKNOWN;

	if (!demand->stalled && wish_is_over_quota(wish))
		hold_quota(pass, wish);
	if (demand->has_held || demand->stalled || wish_is_over_quota(wish) ||
	    pass_quota_hindrance(pass, wish))
		return false;
	g_autoptr(GPtrArray) held = g_ptr_array_new();

	demand->has_held = true;
	free_foreach(entry, pass) {
		if (entry->held_for || !add_if_of_use(demand->placement, held, entry->gpu))
			continue;
		if (gap_end == UNKNOWN && is_behind_services(pass, demand))
			return false;
		if (gap_end == UNKNOWN && (gap_end = latest_start(pass, demand)) == FOREVER)
			gap_end = end_of_hold(pass, &demand->hold);
		*entry = (FreeGpu){ entry->gpu, wish, gap_end };
	}
	return gap_end != UNKNOWN;
}

const FreeGpu *pass_hindrance(const Pass *pass, const Wish *wish, const Gpu *gpu)
{
	free_foreach(entry, pass)
		if (entry->gpu == gpu && !is_open(pass, entry, wish->time))
			return entry;
	return NULL;
}

static void lapse_hold(void *key, void *demand, void *pass)
{
	lapse_if_over(pass, &((Demand *)demand)->hold);
}

void pass_lapse_holds(const Pass *pass)
{
	g_hash_table_foreach(pass->queue->demands, lapse_hold, (void *)pass);
}

/*
 * All at once, so that a row of different large requests does not idle the host one
 * after another.
 */
static void start_hold(void *key, void *data, void *context)
{
	const Pass *pass = context;
	Demand *demand = data;

	if (demand->hold.until || demand->stalled)
		return;
	g_autoptr(GPtrArray) idle = list_open(pass, demand, 0);

	if (idle->len > 0 && placement_capacity(demand->placement, idle) < demand->count &&
	    !is_behind_services(pass, demand))
		demand->hold.until = end_of_hold(pass, &demand->hold);
}

void pass_start_holds(const Pass *pass)
{
	if (pass->free->len > 0)
		g_hash_table_foreach(pass->queue->demands, start_hold, (void *)pass);
}
