/*
 * What a reading of a GPU means for a lease on it: how hard it works, and how long it has been
 * idle.
 */
#pragma once

#include "core/patience.h"

/* Readings that are further apart than this say nothing of the time between. */
#define ACTIVITY_MAX_GAP (60 * SECOND)

/* Its average load is `busy` over `watched`. */
typedef struct {
	gint64 watched; /* the time that readings stand for */
	gint64 busy;	/* the same, each weighted by the load that it showed */
} Effort;

/* On the monotonic clock; 0 is never. */
typedef struct {
	gint64 read_at, active_at;
	gint64 doubted_at; /* a reading could not tell */
	Warning warning;   /* of its idleness */
	bool unmeasurable; /* a driver has not told the load of its processes */
} Activity;

typedef struct {
	gint64 at;
	gint64 span;	  /* since the GPU's last reading, within the lease's life */
	gint64 load;	  /* the GPU's, in percent; or UNKNOWN */
	gint64 processes; /* the lease's own there; or UNKNOWN */
	bool shared;
	bool accompanied;     /* another lease has processes there */
	bool counted, worked; /* the driver counts those processes' work; the count has risen */
	bool changed;	      /* they have come, gone, or taken or freed memory */
} Sighting;

void activity_note(Activity *activity, Effort *effort, const Sighting *sighting);

/* For how long readings have shown it idle, or UNKNOWN. */
gint64 activity_idleness(const Activity *activity, gint64 now);
