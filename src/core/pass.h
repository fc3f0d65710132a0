/* One pass over the queue: what is free, and what each waiter holds back from those behind it. */
#pragma once

#include "core/demand.h"
#include "core/queue.h"

struct Queue {
	Pool *pool;
	const Policy *policy;
	Turns *turns;
	GHashTable *wishes;  /* Request, by address, to Wish */
	GHashTable *demands; /* key to Demand */
	gint64 arrivals;
	gint64 quota_wakeup; /* when the first quota hold of the last decision will lapse */
};

/* A GPU that nobody has whole. */
typedef struct {
	Gpu *gpu;
	const Wish *held_for; /* or NULL */
	gint64 gap_end;	      /* others may have it until then */
} FreeGpu;

typedef struct {
	const Queue *queue;
	gint64 now;
	GArray *free;		  /* FreeGpu */
	bool decides;		  /* it may begin and end holds, and does not only report */
	const Wish *quota_holder; /* for which the tenant or user that it is among keeps room */
	gint64 quota_wakeup;
} Pass;

Pass pass_begin(const Queue *queue, gint64 now);
void pass_end(Pass *pass);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pass, pass_end)

/* Whether a wish can be granted, if all before it have had pass_go_by. */
bool pass_admits(const Pass *pass, const Wish *wish);
GPtrArray *pass_choose(const Pass *pass, const Wish *wish);

/* Lets a wish that was not granted hold GPUs back. Returns true if it now does. */
bool pass_go_by(Pass *pass, Wish *wish);

/* The same for every wish in turn. */
void pass_go_by_all(Pass *pass);

/* The wish before this one that needs the rest of a quota that they share, or NULL. */
const Wish *pass_quota_hindrance(const Pass *pass, const Wish *wish);

/* Whether any waiter at all could still be admitted, quotas aside. */
bool pass_has_hope(const Pass *pass);

/* The entry of a free GPU, if that is held back from this wish; else NULL. */
const FreeGpu *pass_hindrance(const Pass *pass, const Wish *wish, const Gpu *gpu);

/*
 * Ends the holds whose time is up; and starts those of demands for which free GPUs now stand idle.
 */
void pass_lapse_holds(const Pass *pass);
void pass_start_holds(const Pass *pass);
