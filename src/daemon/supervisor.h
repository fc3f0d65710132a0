/*
 * Keeps an MPS control daemon in step with the leases that have a seat at it: started for the
 * first, mended while there are any, and stopped after the last. Each has one task at a time.
 */
#pragma once

#include "core/lease.h"

typedef struct Broker Broker;
typedef struct Supervisor Supervisor;

/* Our control daemons have their homes in `directory`. */
Supervisor *supervisor_new(Broker *broker, const char *directory);

/* Leaves them running, for the next daemon. */
void supervisor_free(Supervisor *supervisor);

/* Before a new lease is recorded: gives its seat a home, and logs what its cards' mode allows. */
void supervisor_place(const Supervisor *supervisor, Lease *lease);

/*
 * These do nothing for a lease without a seat, or whose container's user is only a guess. One that
 * was `served` may have clients.
 */
void supervisor_add(Supervisor *supervisor, Lease *lease, bool served);
void supervisor_remove(Supervisor *supervisor, Lease *lease);

/* Once the ledger's leases have been added: stops the daemons that none of them needs. */
void supervisor_sweep(Supervisor *supervisor);

/* Has every daemon looked at, after a sign of a fault. */
void supervisor_check(Supervisor *supervisor);

/* The GPUs or the policy have changed: lets each daemon through the fence. */
void supervisor_shelter(const Supervisor *supervisor);

/* Whether that process is one of the control daemons. */
bool supervisor_follows(const Supervisor *supervisor, pid_t pid);

/* Has the lease's daemon looked at, and returns the mark for supervisor_has_prepared. */
gint64 supervisor_prepare(Supervisor *supervisor, const Lease *lease);

/*
 * Whether any lease can be used now: its daemon was found fit after `mark`, and no other is still
 * leaving its cards. If not, deliveries_advance will be called, unless there is an error.
 */
bool supervisor_has_prepared(const Supervisor *supervisor, const Lease *lease, gint64 mark,
			     GError **error);

/* What is wrong with the daemon of a lease, or NULL. */
const char *supervisor_trouble(const Supervisor *supervisor, const Lease *lease);

/* Whether a daemon is being stopped. */
bool supervisor_is_tidying(const Supervisor *supervisor);
