/*
 * Bounds on HTTP connections. libevent's own limits neither count them nor stop a client that sends
 * a byte now and then.
 */
#pragma once

#include <event2/http.h>

enum {
	CONNECTIONS_MAX = 64, /* one more, and the oldest is closed */
	CONNECTION_SECONDS = 10,
	CONNECTION_MAX_REQUEST = 8192, /* bytes */
};

typedef struct Connections Connections;

/* Free it after the server, and before the event base. */
Connections *connections_new(struct event_base *base, struct evhttp *server);
void connections_free(Connections *connections);
