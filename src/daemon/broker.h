/*
 * The daemon's state. Leases (holding.h) and waiters (waiter.h) live here, and each change to them
 * goes to the ledger first.
 */
#pragma once

#include "core/queue.h"
#include "daemon/archivist.h"
#include "daemon/bulletin.h"
#include "daemon/census.h"
#include "daemon/connection.h"
#include "daemon/gate.h"
#include "daemon/gauges.h"
#include "daemon/idlers.h"
#include "daemon/journal.h"
#include "daemon/lookout.h"
#include "daemon/precincts.h"
#include "daemon/roll_call.h"
#include "daemon/sentry.h"
#include "daemon/strays.h"
#include "daemon/supervisor.h"
#include "daemon/survey.h"
#include "daemon/sweeper.h"
#include "daemon/tally.h"
#include "daemon/watchdog.h"
#include "host/device_filter.h"
#include "host/people.h"
#include "host/policy_file.h"
#include "ledger/ledger.h"

typedef struct Broker Broker;

struct Broker {
	const Host *host;
	const char *socket_path;
	Ledger *ledger;
	Pool *pool;
	Archivist *archivist;
	Survey *survey;
	Sentry *sentry;
	Supervisor *supervisor;
	Watchdog *watchdog;
	Sweeper *sweeper;
	Gauges *gauges;
	Lookout *lookout;
	Census *census;
	Strays *strays;
	Idlers *idlers;
	Gate *gate;
	Precincts *precincts;
	Journal *journal;
	Bulletin *bulletin;
	RollCall *roll_call;
	json_t *slurm_refusals; /* a job's id to why its tasks must not run */
	GPtrArray *marks;
	People *people;
	const PolicyFile *policy_file;
	Policy *policy;

	/* Either these two are set, or `unconfined` says why jobs cannot be confined. */
	int hierarchy_fd;
	DeviceFilters *filters;
	char *unconfined;

	GHashTable *holdings; /* lease id to Holding */
	Tally *jobs_per_user;
	Queue *queue;
	GQueue restored;     /* Waiter, from the ledger, until there are GPUs to queue for */
	GHashTable *waiters; /* Request, by user and token, to Waiter */
	GQueue parked;	     /* messages that wait for a probe */
	GQueue deliveries;   /* grants that wait for MPS or a driver */
	GQueue interludes;
	Watch dispatch, hold_timer;

	Callback on_activity; /* optional */
	void *activity_data;
};

typedef struct {
	const Host *host;
	const PolicyFile *policy_file;
	const char *state_dir, *mps_dir, *socket_path;
	XidSet application_xids;
} BrokerSetup;

/* Reads the policy, opens the ledger, and carries on from where the last daemon stopped. */
Broker *broker_new(const BrokerSetup *setup, GError **error);

/* Leaves every lease, job and waiter as it is, for the next daemon. */
void broker_free(Broker *broker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Broker, broker_free)

/*
 * A lease, a waiter or a GPU has come or gone: the queue is served again before the loop next
 * sleeps.
 */
void broker_changed(Broker *broker);

/* Ends the leases whose last process has gone, which the kernel can be slow to announce. */
void broker_catch_up(Broker *broker);

/* To be called at once after the GPUs or their marks have changed. */
void broker_review(Broker *broker);

/* Reads the policy, the GPUs and the users again. After an error the old policy stays. */
bool broker_reload(Broker *broker, GError **error);

/* The lease as one user is shown it. */
json_t *broker_show_lease(const Broker *broker, const Lease *lease, uid_t viewer, bool fenced);

void broker_note_activity(const Broker *broker);

/* Whether it has no lease and no waiter. */
bool broker_is_idle(const Broker *broker);

/* broker_parking.c: */

/* Calls the handler once the inventory is fresh, or at `until` with what is known by then. */
void broker_when_surveyed(Broker *broker, Connection *connection, Handler handler, gint64 until);

/* A probe is over: calls the handlers that waited for it. */
void broker_unpark(Broker *broker);

/* Lets go of them all, and answers none. */
void broker_drop_parked(Broker *broker);
