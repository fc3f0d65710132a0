#include "daemon/idlers.h"

#include "base/array.h"
#include "daemon/holding.h"

#define MOMENT (200 * MILLISECOND)

struct Idlers {
	Broker *broker;
	Watch review;
};

/* A scheduler's task is not ours to end. */
static bool is_in_the_way(const Broker *broker, const Lease *lease)
{
	return !lease->request->assignment && queue_wants(broker->queue, lease, FOREVER);
}

static void warn(Holding *holding, gint64 idleness, const Patience *patience)
{
	g_autofree char *idle = duration_format(idleness);
	g_autofree char *left =
		patience->end_after == FOREVER
			? NULL
			: duration_format(patience->end_after - patience->warn_after);
	Lease *lease = holding_lease(holding);

	lease->activity.warned_at = g_get_monotonic_time();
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

/* One lease at a time, the longest idle first, since its end may be all that the waiters need. */
static void on_review(void *data)
{
	const Broker *broker = ((Idlers *)data)->broker;
	const Patience *patience = &broker->policy->idle;
	const gint64 now = g_get_monotonic_time();
	const Lease *idlest = NULL;
	gint64 longest = 0;
	bool relief_is_near = false;

	array_foreach(Lease, lease, broker->pool->leases) {
		const gint64 idleness = census_idleness(broker->census, lease);

		if (lease->end_reason) {
			relief_is_near |= now < lease->kill_at && is_in_the_way(broker, lease);
		} else if (idleness < patience->warn_after || !is_in_the_way(broker, lease)) {
			lease->activity.warned_at = 0;
		} else if (!lease->activity.warned_at) {
			warn(holding_by_id(broker, lease->id), idleness, patience);
		} else if (lease->activity.read_at - lease->activity.warned_at >=
				   patience->end_after - patience->warn_after &&
			   idleness > longest) {
			idlest = lease;
			longest = idleness;
		}
	}
	if (idlest && !relief_is_near)
		reclaim(holding_by_id(broker, idlest->id), longest);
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
