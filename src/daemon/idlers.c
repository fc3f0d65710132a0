#include "daemon/idlers.h"

#include "base/array.h"
#include "core/succession.h"
#include "daemon/holding.h"

#define MOMENT (200 * MILLISECOND)

struct Idlers {
	Broker *broker;
	Watch review;
};

static void warn(Holding *holding, gint64 idleness, const Patience *patience)
{
	g_autofree char *idle = duration_format(idleness);
	g_autofree char *left = patience_describe_notice(patience);
	Lease *lease = holding_lease(holding);

	lease->activity.warning = patience_warn(patience, g_get_monotonic_time());
	if (left)
		holding_tell(
			holding,
			"it has been idle for %s while others wait, and is ended if that lasts %s more",
			idle, left);
	else
		holding_tell(holding,
			     "it has been idle for %s while others wait; 'gpuward release " LEASE_ID
			     "' lets them in",
			     idle, lease->id);
}

static void reclaim(Holding *holding, gint64 idleness)
{
	g_autofree char *idle = duration_format(idleness);

	holding_tell(holding, "it is ended, having been idle for %s while others waited", idle);
	holding_end(holding, END_IDLE, LEASE_EXPIRY_GRACE, NULL);
}

/* Leaves those of the leases whose end, with that of the others, would let a waiter start. */
static void keep_those_in_the_way(const Queue *queue, GPtrArray *leases)
{
	g_autoptr(GPtrArray) wanted = leases->len > 0 ? succession_wanted(queue, leases) : NULL;

	for (unsigned i = leases->len; i-- > 0;) {
		bool in_the_way = false;

		array_foreach(const Gpu, gpu, wanted)
			in_the_way |= lease_covers(leases->pdata[i], gpu);
		if (!in_the_way)
			g_ptr_array_remove_index(leases, i);
	}
}

/* With those that are ending. A scheduler's task is not ours to end. */
static GPtrArray *list_idle(const Broker *broker)
{
	GPtrArray *leases = g_ptr_array_new();

	array_foreach(Lease, lease, broker->pool->leases)
		if (lease->end_reason ? g_get_monotonic_time() < lease->kill_at
				      : !lease->request->assignment &&
						census_idleness(broker->census, lease) >=
							broker->policy->idle.warn_after)
			g_ptr_array_add(leases, lease);
	keep_those_in_the_way(broker->queue, leases);
	return leases;
}

static int idlest_first(const void *a, const void *b)
{
	const gint64 left = (*(Lease *const *)a)->activity.active_at,
		     right = (*(Lease *const *)b)->activity.active_at;

	return (left > right) - (left < right);
}

/* One at a time, since much can change while it ends. */
static void reclaim_one(const Broker *broker, GPtrArray *leases)
{
	keep_those_in_the_way(broker->queue, leases);
	array_foreach(const Lease, lease, leases)
		if (lease->end_reason)
			return;
	g_ptr_array_sort(leases, idlest_first);
	succession_keep_needed(broker->queue, leases);
	const Lease *idlest = leases->len > 0 ? leases->pdata[0] : NULL;

	if (idlest)
		reclaim(holding_by_id(broker, idlest->id), census_idleness(broker->census, idlest));
}

static void on_review(void *data)
{
	const Broker *broker = ((Idlers *)data)->broker;
	const Patience *patience = &broker->policy->idle;
	g_autoptr(GPtrArray) idle = list_idle(broker), due = g_ptr_array_new();

	array_foreach(Lease, lease, broker->pool->leases) {
		const gint64 idleness = census_idleness(broker->census, lease);
		Activity *activity = &lease->activity;

		if (!g_ptr_array_find(idle, lease, NULL))
			activity->warning = (Warning){ 0 };
		else if (lease->end_reason ||
			 patience_is_over(patience, &activity->warning, activity->read_at))
			g_ptr_array_add(due, lease);
		else if (patience_calls_for_warning(patience, &activity->warning, idleness))
			warn(holding_by_id(broker, lease->id), idleness, patience);
	}
	reclaim_one(broker, due);
}

void idlers_review(Idlers *idlers)
{
	if (idlers->broker->policy->idle.warn_after != FOREVER &&
	    watch_due(&idlers->review) == FOREVER)
		watch_time(&idlers->review, g_get_monotonic_time() + MOMENT, on_review, idlers);
}

Idlers *idlers_new(Broker *broker)
{
	return g_memdup2(&(Idlers){ broker }, sizeof(Idlers));
}

void idlers_free(Idlers *idlers)
{
	watch_clear(&idlers->review);
	g_free(idlers);
}
