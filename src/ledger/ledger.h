/*
 * The durable record: the leases there have been, and all that a restarted daemon needs to carry
 * on. history.h sums up the past.
 *
 * What changes the system (a cgroup, an ACL entry) is written down before it is done, and undone
 * before it is crossed out. So after a crash the ledger knows of everything that may exist.
 */
#pragma once

#include "core/lease.h"
#include "core/mark.h"
#include "core/ticket.h"
#include "host/process.h"
#include "ledger/db.h"

typedef Db Ledger;

/* Opens or creates it. The leases of any boot but `boot_id` end at `went_down`. */
Ledger *ledger_open(const char *path, const char *boot_id, gint64 went_down, GError **error);
void ledger_close(Ledger *ledger);

/* A waiter, a lease or a ticket, with the process that asked for it. Whoever uses it takes it. */
typedef struct {
	Request *request;
	Lease *lease;
	Ticket *ticket;
	ProcessId asker;
} Entry;

bool ledger_add_waiter(Ledger *ledger, const Request *request, ProcessId asker, GError **error);

/* It has not been served. Its wait, up to the present, stays in the history. */
bool ledger_remove_waiter(Ledger *ledger, const Request *request, GError **error);

/* Entry, in the order of their arrival. */
GPtrArray *ledger_waiters(Ledger *ledger, GError **error);

/* Gives the lease its id. If it had been waiting, it no longer is. */
bool ledger_add_lease(Ledger *ledger, Lease *lease, ProcessId asker, GError **error);
bool ledger_update_lease(Ledger *ledger, const Lease *lease, ProcessId asker, GError **error);
bool ledger_end_lease(Ledger *ledger, const Lease *lease, gint64 ended_at, GError **error);

/* The leases that have not ended, as Entry, oldest first. */
GPtrArray *ledger_open_leases(Ledger *ledger, GError **error);

/* Why a lease ended, with its note; or NULL if there has been no such lease. */
char *ledger_end_reason(Ledger *ledger, gint64 lease);

/* The viewer's latest leases that ended with a note, as `status` prints them. */
json_t *ledger_noted_ends(Ledger *ledger, uid_t viewer, gint64 since);

/* The processes that one `run` started in a lease. */
typedef struct {
	gint64 lease;
	char *name; /* unique */
	ProcessId first;
	char *cgroup;	  /* NULL if it is not confined */
	gint64 cgroup_id; /* 0 until the cgroup has its filter */
	char *layout;	  /* of the nodes that a container was started with; else NULL */
} JobRecord;

void job_record_clear(JobRecord *record);

/* Adds the job, or brings it up to date. */
bool ledger_put_job(Ledger *ledger, const JobRecord *job, GError **error);
bool ledger_remove_job(Ledger *ledger, const JobRecord *job, GError **error);
GPtrArray *ledger_jobs(Ledger *ledger, gint64 lease, GError **error);

/* An ACL entry that is ours to remove. Several leases of a user can need the same one. */
typedef struct {
	gint64 lease;
	char *node;
	uid_t uid;
	bool needed_elsewhere; /* by another lease, which is open */
	gint64 reboot_after;   /* if a reboot ended the lease, when it was granted; else 0 */
} AclRecord;

bool ledger_add_acls(Ledger *ledger, gint64 lease, uid_t uid, const GPtrArray *nodes,
		     GError **error);
bool ledger_remove_acls(Ledger *ledger, const GPtrArray *entries, GError **error);
bool ledger_has_acl(Ledger *ledger, const char *node, uid_t uid, bool *has, GError **error);

/* The AclRecord of one lease, and of any that ended and still has some. */
GPtrArray *ledger_acls_to_remove(Ledger *ledger, gint64 lease, GError **error);

/* A GPU has at most one mark of each kind: a new one replaces the old. */
bool ledger_put_mark(Ledger *ledger, const Mark *mark, GError **error);
bool ledger_remove_mark(Ledger *ledger, const Mark *mark, GError **error);
GPtrArray *ledger_marks(Ledger *ledger, GError **error);

/* Gives the ticket its id. One that was asked for before gets the id and the secret that it had. */
bool ledger_add_ticket(Ledger *ledger, Ticket *ticket, ProcessId asker, GError **error);
bool ledger_update_ticket(Ledger *ledger, const Ticket *ticket, GError **error);
bool ledger_remove_ticket(Ledger *ledger, const Ticket *ticket, GError **error);

/* These fail with ERROR_NOT_FOUND. */
Ticket *ledger_ticket(Ledger *ledger, gint64 id, GError **error);
Ticket *ledger_ticket_by_secret(Ledger *ledger, const char *secret, GError **error);

/* Entry, oldest first. */
GPtrArray *ledger_tickets(Ledger *ledger, GError **error);
bool ledger_has_tickets(Ledger *ledger);
