/*
 * What waiters want, as the queue keeps it. Thousands of them usually want one of a few things, so
 * each such thing is worked out once, and the queue can tell when nobody further back could be
 * served.
 */
#pragma once

#include "core/room.h"
#include "core/turns.h"

/* Keeping others back, for a bounded time. */
typedef struct {
	gint64 until; /* or 0 if it has not begun */
	unsigned lapses;
	gint64 services_until; /* leases up to this id outlasted the last one */
} Hold;

/* So many GPUs of one placement. */
typedef struct {
	char *key;
	Placement *placement;
	unsigned count;
	gint64 weight;	  /* the most that it may come to, whichever GPUs it gets */
	bool stalled;	  /* it needs GPUs that are out of service for now */
	GSequence *times; /* of its waiters, as pointers to their Wish, shortest first */

	Hold hold; /* on free GPUs */

	/* During one pass over the queue: */
	gint64 too_long; /* nobody fits who wants this long or longer */
	bool has_held;
} Demand;

typedef struct {
	Request *request;
	const Tenant *tenant; /* or NULL */
	Demand *demand;
	GSequenceIter *time_place;
	gint64 time; /* that its lease will have, or FOREVER */
	Turn turn;
	Hold hold; /* on what is left of a quota */
} Wish;

/* Sets all but the wish's request and turn. `demands` finds them by key. */
bool wish_resolve(Wish *wish, GHashTable *demands, const Policy *policy, const Pool *pool,
		  GError **error);

/* Undoes that, and drops the demand with its last wish. */
void wish_release(Wish *wish, GHashTable *demands);

GHashTable *demands_new(void);

/* Why a quota keeps it waiting, or NULL. */
char *wish_describe_quota(const Wish *wish);
bool wish_is_over_quota(const Wish *wish);
bool wish_is_over_user_quota(const Wish *wish);

/* Whether the other counts against the quota that the wish is over. */
bool wish_shares_quota(const Wish *wish, const Request *other);
