/*
 * A request for a new lease, from its arrival to its grant or refusal.
 *
 * Waiters are in the ledger. After a restart each keeps its place for a while, until its client
 * connects again, so the order in which clients come back does not matter.
 */
#pragma once

#include "daemon/caller.h"

typedef struct Waiter Waiter;

/*
 * Takes the request and answers the connection, now or later. It may wait until `until`. A request
 * that was sent before gets the lease, or the place, that it had.
 */
void waiter_submit(Broker *broker, Connection *connection, Request *request, gint64 until);

void waiter_restore(Broker *broker, Entry *entry);

/* Lets go of it, and leaves it in the ledger. */
void waiter_free(Waiter *waiter);

/* Grants leases to all whose turn it is, and refuses those that can no longer be met. */
void waiters_serve(Broker *broker);
