/*
 * Whose turn it is: by the tenant's priority, then fairly between tenants, then fairly between a
 * tenant's users, then first come.
 *
 * Each tenant and each user has a tab of the GPUs that they have been granted, and those that they
 * hold count a second time. The lowest goes first. The going rate is the highest tab that has been
 * served. A tab is brought up to it when its owner starts to wait and when they are served, so
 * nobody saves up turns; and since serving others raises theirs, nobody of the same priority waits
 * for ever.
 */
#pragma once

#include "core/request.h"

typedef struct Turns Turns;
typedef struct Tab Tab;

/* A waiter's place. Its owner provides the memory. */
typedef struct {
	void *data;
	gint64 weight; /* of what it wants */
	gint64 serial; /* of its arrival */
	Tab *user;
	GList link;
} Turn;

Turns *turns_new(void);
void turns_free(Turns *turns);

/*
 * The turn's first three members are set, and it is later than its user's others. One that was only
 * taken out for a moment is not `new`.
 */
void turns_add(Turns *turns, Turn *turn, const Request *request, int priority, bool new);
void turns_remove(Turn *turn);

/* Puts a turn that is being served on its owners' tabs. */
void turns_charge(Turn *turn);

/* A lease has begun, or with a negative weight has ended. */
void turns_hold(Turns *turns, const Request *request, gint64 weight);

/* The weight that the turn's user holds in its tenant, and that the tenant holds. */
gint64 turn_user_holds(const Turn *turn);
gint64 turn_tenant_holds(const Turn *turn);

/*
 * Visits turns, each user's together, in the order that holds just now, while `visit` returns true.
 */
void turns_walk(const Turns *turns, bool (*visit)(Turn *turn, void *data), void *data);

/* All the turns, in the order in which they would be served if each were granted. */
GPtrArray *turns_forecast(const Turns *turns);
