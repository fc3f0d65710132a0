/*
 * A lease while it lives, with whatever keeps it alive.
 *
 * It is over when it has no jobs, and either its end has begun or the process that asked for it has
 * gone. A timed lease sheds that process when the client says that it has the id (holding_keep), so
 * a client that dies at any earlier step leaves nothing behind. A container's lease passes from
 * that process to the container's first (holding_bind).
 */
#pragma once

#include "core/grant.h"
#include "daemon/caller.h"

typedef struct Holding Holding;
typedef struct Job Job;

/* Takes a new lease, and records it. With no asker, it lasts until it is ended. */
Holding *holding_open(Broker *broker, Lease *lease, Process *asker, GError **error);

/* Takes up a lease that an earlier daemon left. */
bool holding_restore(Broker *broker, Entry *entry, GError **error);

/* Lets go of it without ending it. */
void holding_free(Holding *holding);

Broker *holding_broker(const Holding *holding);
Lease *holding_lease(const Holding *holding);
const GPtrArray *holding_jobs(const Holding *holding);

/* Takes the job. */
void holding_add_job(Holding *holding, Job *job);

/* Sets the lease's note. The second also writes it to the standard error of each job. */
void holding_note(Holding *holding, const char *format, ...) G_GNUC_PRINTF(2, 3);
void holding_tell(Holding *holding, const char *format, ...) G_GNUC_PRINTF(2, 3);

bool holding_keep(Holding *holding, GError **error);

/* Puts its end off by `added`, which makes it `length` long in all. */
bool holding_lengthen(Holding *holding, gint64 length, gint64 added, GError **error);

/* Writes a change of the lease to the ledger. */
bool holding_save(const Holding *holding, GError **error);

/*
 * Makes a lease last as long as a process does, or its jobs. That replaces any process
 * before it, unless that one holds `firmly`.
 */
bool holding_tie(Holding *holding, Process *process, bool firmly, GError **error);

/* Kills its processes, and lets it go on. */
void holding_evict(Holding *holding);

/* These two may free the holding. */

/* SIGTERM now, SIGKILL after `grace`. `listener`, if any, is answered when the GPUs are free. */
void holding_end(Holding *holding, const char *reason, gint64 grace, Connection *listener);

/* Forgets the jobs that are over, and closes the lease if it is. */
void holding_settle(Holding *holding);

/* holding_grant.c: */

/*
 * Puts the lease into effect. With a caller, that becomes one of its jobs. The grant borrows from
 * the inventory.
 */
Grant *holding_grant(Holding *holding, const Caller *caller, GError **error);

/* What a client needs to use it, but for the lease itself. `to_job` if it was for a caller. */
json_t *holding_describe_grant(const Holding *holding, const Grant *grant, bool to_job);

/* Makes the container, which has this first process, the lease's job. */
bool holding_bind(Holding *holding, const Caller *first, uid_t engine, GError **error);

/* Makes a process of the lease's user, or of its scheduler's task, one of its jobs, unconfined. */
bool holding_adopt(Holding *holding, pid_t pid);

/*
 * After the inventory has changed: gives the lease and its jobs the nodes that its GPUs have now.
 */
void holding_follow_nodes(Holding *holding);

/* holding_search.c: */

/* By the id that a user typed. Fails with ERROR_NOT_FOUND or ERROR_ENDED. */
Holding *holding_find(const Broker *broker, const char *id, GError **error);

/* These give NULL if there is none. */
Holding *holding_of_request(const Broker *broker, const Request *request);
Holding *holding_around(const Broker *broker, const Caller *caller);
Holding *holding_of_pid(const Broker *broker, pid_t pid);
Holding *holding_of_slurm_job(const Broker *broker, const Caller *caller);
Holding *holding_by_id(const Broker *broker, gint64 id);
Holding *holding_of_ticket(const Broker *broker, const Ticket *ticket, const char *container);

/* The lease by which a process may be on that GPU. `claim` is the one that its variables name. */
Holding *holding_of_occupant(const Broker *broker, const Gpu *gpu, const Caller *caller,
			     gint64 claim);

bool holding_has_inside(const Holding *holding, const Caller *caller);
bool holding_is_kept_alive_by(const Holding *holding, const Caller *caller); /* or is its first */
