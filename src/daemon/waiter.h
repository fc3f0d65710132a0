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
 * Takes the request and answers the connection, now or later. It may wait for `wait` from when that
 * was opened. A request that was sent before gets the lease, or the place, that it had.
 */
void waiter_submit(Broker *broker, Connection *connection, Request *request, gint64 wait);

/* A request that is in the queue, or NULL. */
const Request *waiter_find(const Broker *broker, uid_t asker, const char *token);

void waiter_restore(Broker *broker, Entry *entry);

/* Lets go of it, and leaves it in the ledger. */
void waiter_free(Waiter *waiter);

/* Grants leases to all whose turn it is. */
void waiters_serve(Broker *broker);

/* After the GPUs or the policy have changed: refuses those that can no longer be met. */
void waiters_review(Broker *broker, bool new_policy);

/* Starts the time in which restored waiters' clients can come back. They are not served before. */
void waiters_await_return(Broker *broker);
