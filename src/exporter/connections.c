/*
 * libevent does not tell when a connection ends. So a slot keeps a reference to each one's channel,
 * and with that its descriptor, until its time is up or the ring of slots comes round.
 */
#include "exporter/connections.h"

#include <event2/bufferevent.h>
#include <event2/event.h>
#include <glib.h>
#include <sys/socket.h>

typedef struct {
	struct bufferevent *channel;
	struct event *deadline;
} Slot;

struct Connections {
	Slot slots[CONNECTIONS_MAX];
	unsigned next;
};

/* If the server still uses the channel, it finds that closed and lets go too. */
static void vacate(Slot *slot)
{
	if (!slot->channel)
		return;
	shutdown(bufferevent_getfd(slot->channel), SHUT_RDWR);
	bufferevent_decref(g_steal_pointer(&slot->channel));
}

static void on_deadline(evutil_socket_t fd, short what, void *slot)
{
	vacate(slot);
}

static struct bufferevent *admit(struct event_base *base, void *data)
{
	Connections *connections = data;
	Slot *slot = &connections->slots[connections->next++ % CONNECTIONS_MAX];

	vacate(slot);
	slot->channel = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
	bufferevent_incref(slot->channel);
	/* The server goes on reading while it answers. */
	bufferevent_setwatermark(slot->channel, EV_READ, 0, (size_t)2 * CONNECTION_MAX_REQUEST);
	evtimer_add(slot->deadline, &(struct timeval){ .tv_sec = CONNECTION_SECONDS });
	return slot->channel;
}

Connections *connections_new(struct event_base *base, struct evhttp *server)
{
	Connections *connections = g_new0(Connections, 1);

	for (Slot *slot = connections->slots; slot < connections->slots + CONNECTIONS_MAX; slot++)
		slot->deadline = evtimer_new(base, on_deadline, slot);
	evhttp_set_bevcb(server, admit, connections);
	evhttp_set_timeout(server, CONNECTION_SECONDS);
	evhttp_set_max_headers_size(server, CONNECTION_MAX_REQUEST);
	evhttp_set_max_body_size(server, 0);
	return connections;
}

void connections_free(Connections *connections)
{
	for (Slot *slot = connections->slots; slot < connections->slots + CONNECTIONS_MAX; slot++) {
		vacate(slot);
		event_free(slot->deadline);
	}
	g_free(connections);
}
