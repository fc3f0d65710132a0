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

	array_foreach(Gpu, gpu, queue->pool->inventory->gpus) {
		const Lease *lease = pool_holder(queue->pool, gpu);

		if ((!lease || lease->shares) && pool_in_service(queue->pool, gpu) &&
		    !pool_keeps(queue->pool, gpu))
			g_array_append_vals(pass.free, &(FreeGpu){ .gpu = gpu }, 1);
	}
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

static Rooms no_rooms(const Pass *pass, const Demand *demand)
{
	return rooms_new(demand->placement, pass->queue->pool, demand->count);
}

static bool has_room(const Pass *pass, const Demand *demand, Gpu *gpu, gint64 newest)
{
	g_auto(Rooms) rooms = no_rooms(pass, demand);

	return !rooms_add(&rooms, gpu, newest);
}

static Rooms list_open(const Pass *pass, const Demand *demand, gint64 time)
{
	Rooms rooms = no_rooms(pass, demand);

	free_foreach(entry, pass)
		if (placement_allows(demand->placement, entry->gpu) && is_open(pass, entry, time))
			rooms_add(&rooms, entry->gpu, WITH_ALL_LEASES);
	return rooms;
}

static bool fits(const Pass *pass, Demand *demand, gint64 time)
{
	if (demand->count > pass->free->len ||
	    (demand->too_long != UNKNOWN && time >= demand->too_long))
		return false;
	g_auto(Rooms) rooms = list_open(pass, demand, time);

	if (rooms_suffice(&rooms))
		return true;
	demand->too_long = time;
	return false;
}

const Wish *pass_quota_hindrance(const Pass *pass, const Wish *wish)
{
	const Wish *holder = pass->quota_holder;

	return holder && wish_shares_quota(holder, wish->request) &&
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
	g_auto(Rooms) rooms = list_open(pass, wish->demand, wish->time);

	return rooms_choose(&rooms);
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
	g_auto(Rooms) rooms = no_rooms(pass, demand);

	array_foreach(Gpu, gpu, demand->placement->gpus)
		if (pool_in_service(pass->queue->pool, gpu))
			rooms_add(&rooms, gpu, demand->hold.services_until);
	return !rooms_suffice(&rooms);
}

/* When a GPU is sure to have room for a demand. */
typedef struct {
	Gpu *gpu;
	gint64 when;
	unsigned in_the_way;
	FreeGpu *entry; /* optional */
} Vacancy;

static Vacancy vacancy_of(const Pass *pass, const Demand *demand, Gpu *gpu, FreeGpu *entry)
{
	Vacancy vacancy = { gpu, .entry = entry };

	if (demand->placement->portion.shared && has_room(pass, demand, gpu, WITH_ALL_LEASES))
		return vacancy;
	array_foreach(const Lease, lease, pool_holders(pass->queue->pool, gpu)) {
		vacancy.when = MAX(vacancy.when, MIN(lease->deadline, lease->kill_at));
		vacancy.in_the_way++;
	}
	return vacancy;
}

static int soonest_first(const void *left, const void *right)
{
	const Vacancy *a = left, *b = right;

	return (a->when > b->when) - (a->when < b->when) ?: (int)a->in_the_way - (int)b->in_the_way;
}

/* When the deadlines of today's leases will have freed enough GPUs; or FOREVER. */
static gint64 latest_start(const Pass *pass, const Demand *demand)
{
	g_autoptr(GArray) timed = g_array_new(FALSE, FALSE, sizeof(Vacancy));
	g_auto(Rooms) freed = no_rooms(pass, demand);

	array_foreach(Gpu, gpu, demand->placement->gpus) {
		const Vacancy vacancy = vacancy_of(pass, demand, gpu, NULL);

		if (vacancy.when != FOREVER && pool_in_service(pass->queue->pool, gpu))
			g_array_append_val(timed, vacancy);
	}
	g_array_sort(timed, soonest_first);
	for (unsigned i = 0; i < timed->len; i++) {
		const Vacancy *next = &g_array_index(timed, Vacancy, i);

		rooms_add(&freed, next->gpu, next->in_the_way ? WITH_NO_LEASES : WITH_ALL_LEASES);
		if (rooms_suffice(&freed))
			return next->when;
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
	gint64 held = 0;

	for (unsigned i = 0; wish->hold.lapses && i < pass->queue->pool->leases->len; i++) {
		const Lease *lease = pass->queue->pool->leases->pdata[i];

		if (lease->id <= wish->hold.services_until &&
		    wish_shares_quota(wish, lease->request))
			held += lease_weight(lease);
	}
	return held + wish->demand->weight > WHOLE_GPU * (wish_is_over_user_quota(wish)
								  ? tenant->max_gpus_per_user
								  : tenant->max_gpus);
}

/*
 * A stream of small requests from its own side could keep a large one over the quota for ever. The
 * holds of those behind it run at the same time, so that they do not add up.
 */
static void hold_quota(Pass *pass, Wish *wish)
{
	if (wish->demand->count == 1 && pass->queue->policy->sharing.rules->len == 0)
		return;
	if (pass->decides)
		lapse_if_over(pass, &wish->hold);
	if (quota_is_behind_services(pass, wish))
		return;
	if (pass->decides)
		wish->hold.until = end_of_hold(pass, &wish->hold);
	if (wish->hold.until > pass->now &&
	    !(pass->quota_holder && wish_shares_quota(pass->quota_holder, wish->request))) {
		pass->quota_holder = wish;
		pass->quota_wakeup = MIN(pass->quota_wakeup, wish->hold.until);
	}
}

/* The GPUs that a demand could hold back, those that will have room soonest first. */
static GArray *list_holdable(const Pass *pass, const Demand *demand)
{
	GArray *holdable = g_array_new(FALSE, FALSE, sizeof(Vacancy));

	free_foreach(entry, pass) {
		if (entry->held_for || !placement_allows(demand->placement, entry->gpu) ||
		    (demand->hold.lapses &&
		     !has_room(pass, demand, entry->gpu, demand->hold.services_until)))
			continue;
		const Vacancy vacancy = vacancy_of(pass, demand, entry->gpu, entry);

		g_array_append_val(holdable, vacancy);
	}
	g_array_sort(holdable, soonest_first);
	return holdable;
}

static void hold_behind_door(const Pass *pass, const MpsDaemon *daemon, const Wish *wish,
			     gint64 gap_end)
{
	free_foreach(entry, pass)
		if (!entry->held_for && entry->gpu->mps_daemon == daemon)
			*entry = (FreeGpu){ entry->gpu, wish, gap_end };
}

/* It holds no more than would be enough once they are empty. */
static bool hold_gpus(const Pass *pass, const Wish *wish)
{
	const Demand *demand = wish->demand;
	g_autoptr(GArray) holdable = list_holdable(pass, demand);

	if (holdable->len == 0 || is_behind_services(pass, demand))
		return false;
	g_autoptr(GPtrArray) held = g_ptr_array_new();
	g_auto(Rooms) rooms = no_rooms(pass, demand);
	const gint64 start = latest_start(pass, demand);
	const gint64 gap_end = start == FOREVER ? end_of_hold(pass, &demand->hold) : start;

	for (unsigned i = 0; i < holdable->len && !rooms_suffice(&rooms); i++) {
		FreeGpu *entry = g_array_index(holdable, Vacancy, i).entry;

		if (!placement_add(demand->placement, held, entry->gpu))
			continue;
		rooms_add(&rooms, entry->gpu, WITH_NO_LEASES);
		*entry = (FreeGpu){ entry->gpu, wish, gap_end };
	}
	array_foreach(const Gpu, gpu, held)
		if (rooms_door_is_taken(&rooms, gpu))
			hold_behind_door(pass, gpu->mps_daemon, wish, gap_end);
	return held->len > 0;
}

bool pass_go_by(Pass *pass, Wish *wish)
{
	Demand *demand = wish->demand;

	if (!demand->stalled && wish_is_over_quota(wish))
		hold_quota(pass, wish);
	if (demand->has_held || demand->stalled || wish_is_over_quota(wish) ||
	    pass_quota_hindrance(pass, wish))
		return false;
	demand->has_held = true;
	return hold_gpus(pass, wish);
}

static bool go_by(Turn *turn, void *pass)
{
	pass_go_by(pass, turn->data);
	return true;
}

void pass_go_by_all(Pass *pass)
{
	turns_walk(pass->queue->turns, go_by, pass);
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
 * All at once, so that a row of different large requests does not idle the host one after another.
 */
static void start_hold(void *key, void *data, void *context)
{
	const Pass *pass = context;
	Demand *demand = data;

	if (demand->hold.until || demand->stalled)
		return;
	g_auto(Rooms) idle = list_open(pass, demand, 0);
	bool wants_any = false;

	free_foreach(entry, pass)
		wants_any |= placement_allows(demand->placement, entry->gpu);
	if (wants_any && !rooms_suffice(&idle) && !is_behind_services(pass, demand))
		demand->hold.until = end_of_hold(pass, &demand->hold);
}

void pass_start_holds(const Pass *pass)
{
	if (pass->free->len > 0)
		g_hash_table_foreach(pass->queue->demands, start_hold, (void *)pass);
}
