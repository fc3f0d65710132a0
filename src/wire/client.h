/*
 * The client that every front door uses. It finds or starts the daemon, and when that dies before
 * it answers, sends the same message to its successor. Every operation is safe to repeat.
 */
#pragma once

#include "base/units.h"
#include "wire/protocol.h"

/* How long a daemon may be away before a call fails, unless the call would wait longer for GPUs. */
#define CLIENT_PATIENCE (10 * SECOND)

typedef struct {
	json_t *message;
	gint64 wait_until; /* monotonic; 0 for a message that never queues */
	gint64 slowness;   /* how much longer than usual the answer may take */

	/* For a caller that an engine has started, and that has none of the user's environment: */
	const char *socket; /* where the daemon is */
	gint64 patience;    /* if that is more than CLIENT_PATIENCE */
	bool rootless;	    /* we are root only in a user namespace */

	/* Hears each reason for which the daemon makes the call wait. May fail the call. */
	bool (*on_waiting)(const char *reason, void *data, GError **error);
	void (*on_tick)(void *data); /* optional: each second from then on */
	void *data;

	bool repeated;	     /* set if an earlier daemon may have acted on the message */
	unsigned unanswered; /* tries in a row that ended without a word */
} Call;

/* The daemon's result. Its refusal, with its code, becomes the error. */
json_t *client_call(Call *call, GError **error);

/* One try at a daemon that runs already. NULL if there is none, or it does not give a result. */
json_t *client_ask_if_running(json_t *message);
