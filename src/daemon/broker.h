/*
 * The daemon's state. Leases (holding.h) and waiters (waiter.h) live here, and each change to them
 * goes to the ledger first.
 */
#pragma once

#include "core/pool.h"
#include "daemon/connection.h"
#include "daemon/sentry.h"
#include "daemon/survey.h"
#include "daemon/tally.h"
#include "host/device_filter.h"
#include "ledger/ledger.h"

typedef struct Broker Broker;

struct Broker {
	const Host *host;
	Ledger *ledger;
	Pool *pool;
	Survey *survey;
	Sentry *sentry;
	GPtrArray *marks;
	GHashTable *user_names; /* uid to name */

	/* Either these two are set, or `unconfined` says why jobs cannot be confined. */
	int hierarchy_fd;
	DeviceFilters *filters;
	char *unconfined;

	GHashTable *holdings; /* lease id to Holding */
	Tally *jobs_per_user;
	GQueue queue;	     /* Request, in the order of service */
	GHashTable *waiters; /* Request, by user and token, to Waiter */
	GQueue parked;	     /* messages that wait for a probe */
	Watch dispatch;
	bool gpus_changed; /* since the queue was last served */

	Callback on_activity; /* optional */
	void *activity_data;
};

/* Opens the ledger and carries on from where the last daemon stopped. */
Broker *broker_new(const Host *host, const char *state_dir, const XidSet *application_xids,
		   GError **error);

/* Leaves every lease, job and waiter as it is, for the next daemon. */
void broker_free(Broker *broker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Broker, broker_free)

/* A lease, a waiter or a GPU has come or gone: the queue is served again before the loop next
 * sleeps. */
void broker_changed(Broker *broker);

/* Ends the leases whose last process has gone, which the kernel can be slow to announce. */
void broker_catch_up(Broker *broker);

typedef void (*Handler)(Broker *broker, Connection *connection);

/* Calls the handler once the inventory is fresh, or at `until` with what is known by then. */
void broker_when_surveyed(Broker *broker, Connection *connection, Handler handler, gint64 until);

/* Forgets what it has learnt of the GPUs and the users. */
void broker_reload(Broker *broker);

void broker_note_activity(const Broker *broker);

/* Whether it has no lease and no waiter. */
bool broker_is_idle(const Broker *broker);
