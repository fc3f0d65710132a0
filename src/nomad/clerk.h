/*
 * Keeps the ledger in step with the node's allocations. Its calls block, so they are for threads,
 * and they take turns.
 *
 * A lease ends when its allocation is seen to be over, or when Nomad hands its device out again.
 * One that was made while the API was away is named later. A running task with no lease gets one.
 */
#pragma once

#include "nomad/config.h"

typedef struct Clerk Clerk;

/* It starts a thread that follows the allocations, for as long as the program runs. */
Clerk *clerk_start(const Config *config);

/* The daemon's offers, once they are no longer as `seen`; with NULL, at once. */
json_t *clerk_get_offers(const Config *config, const char *seen, GError **error);

/* After the daemon's leases have changed. */
void clerk_reconcile(Clerk *clerk);

/*
 * Leases these devices, once the last task on them has ended, and returns the JSON of a Reserved
 * message. `error` must not be NULL.
 */
json_t *clerk_reserve(Clerk *clerk, json_t *ids, GError **error);

/* To the agent's log. */
void log_warning(const char *format, ...) G_GNUC_PRINTF(1, 2);
