#include "core/activity.h"

#define ONE_ROUND (500 * MILLISECOND) /* in which each of a lease's GPUs is read */

/* A load that no other lease explains is this one's, whoever the processes seem to be. */
static gint64 load_of(const Sighting *sighting)
{
	if (sighting->processes == 0 &&
	    ((sighting->shared && sighting->accompanied) || sighting->load == UNKNOWN))
		return 0;
	if (sighting->counted && (sighting->shared || sighting->load == UNKNOWN))
		return !sighting->worked ? 0 : sighting->load == UNKNOWN ? 100 : sighting->load;
	return sighting->load;
}

void activity_note(Activity *activity, Effort *effort, const Sighting *sighting)
{
	const gint64 load = load_of(sighting);
	const bool gap = !activity->read_at || sighting->at > activity->read_at + ACTIVITY_MAX_GAP;

	if (load != 0 || sighting->changed || sighting->worked || gap) {
		activity->active_at = sighting->at;
		activity->warning = (Warning){ 0 };
	}
	activity->read_at = sighting->at;
	if (load == UNKNOWN)
		activity->doubted_at = sighting->at;

	/* Counting only the times at which it has no process would make it look unused. */
	activity->unmeasurable |= load == UNKNOWN && sighting->processes > 0;
	if (activity->unmeasurable) {
		*effort = (Effort){ 0 };
	} else if (load != UNKNOWN && sighting->span <= ACTIVITY_MAX_GAP) {
		effort->watched += sighting->span;
		effort->busy += sighting->span * MIN(load, 100) / 100;
	}
}

gint64 activity_idleness(const Activity *activity, gint64 now)
{
	if (now > activity->read_at + ACTIVITY_MAX_GAP ||
	    (activity->doubted_at && activity->read_at < activity->doubted_at + ONE_ROUND))
		return UNKNOWN;
	return activity->read_at - activity->active_at;
}
