#include "daemon/server.h"

#include <errno.h>
#include <sys/socket.h>

#include "daemon/handlers.h"
#include "daemon/rota.h"

#define ACCEPT_PAUSE (100 * MILLISECOND)
#define MAX_BYTES_OF_A_USER (64 * MEBIBYTE)

struct Server {
	int listener;
	Broker *broker;
	ConnectionEvents events;
	GHashTable *connections; /* a set */
	Tally *per_user;
	GHashTable *bytes; /* a uid to what its connections hold */
	Rota *rota;	   /* of connections */
	Watch accepting;
};

static void on_ready(Connection *connection, void *data)
{
	const Server *server = data;

	rota_add(server->rota, connection_uid(connection), connection);
}

static void on_turn(void *connection)
{
	connection_take_turn(connection);
}

static void on_message(Connection *connection, void *data)
{
	const Server *server = data;

	handlers_dispatch(server->broker, connection);
}

static void on_close(Connection *connection, void *data)
{
	Server *server = data;

	g_hash_table_remove(server->connections, connection);
	tally_remove(server->per_user, connection_uid(connection));
	broker_note_activity(server->broker);
}

static bool on_growth(Connection *connection, gssize bytes, void *data, GError **error)
{
	const Server *server = data;
	void *uid = GUINT_TO_POINTER(connection_uid(connection));
	const gsize held = GPOINTER_TO_SIZE(g_hash_table_lookup(server->bytes, uid)) + bytes;

	if (held)
		g_hash_table_insert(server->bytes, uid, GSIZE_TO_POINTER(held));
	else
		g_hash_table_remove(server->bytes, uid);
	return held <= MAX_BYTES_OF_A_USER ||
	       fail(error, ERROR_LIMIT, "your connections hold over %d MiB; let some end first",
		    (int)(MAX_BYTES_OF_A_USER / MEBIBYTE));
}

static void admit(Server *server, int fd)
{
	g_autoptr(GError) error = NULL;
	Connection *connection = connection_new(fd, &server->events);
	const bool allowed = tally_has_room(server->per_user, connection_uid(connection), &error);

	g_hash_table_add(server->connections, connection);
	tally_add(server->per_user, connection_uid(connection));
	if (allowed)
		on_ready(connection, server);
	else
		connection_refuse(connection, error);
}

static void start_accepting(void *data);

/* The kernel's backlog is first come, first served, so all of it moves to the rota at once. */
static void on_connection(void *data)
{
	Server *server = data;
	int taken = 0, fd = 0;

	for (; taken < SOMAXCONN; taken++) {
		fd = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
		if (fd < 0)
			break;
		admit(server, fd);
	}
	/* Out of descriptors, the listener would stay readable and we would spin. */
	if (fd < 0 && errno != EAGAIN && errno != ECONNABORTED)
		watch_time(&server->accepting, g_get_monotonic_time() + ACCEPT_PAUSE,
			   start_accepting, server);
	else if (taken > 1) /* it may be a flood, so the rota has its turn first */
		watch_time(&server->accepting, 0, start_accepting, server);
}

static void start_accepting(void *data)
{
	Server *server = data;

	watch_fd(&server->accepting, server->listener, G_IO_IN, on_connection, server);
}

Server *server_new(int listener, Broker *broker)
{
	Server *server = g_new(Server, 1);

	*server = (Server){
		.listener = listener,
		.broker = broker,
		.events = { on_ready, on_message, on_close, on_growth, server },
		.rota = rota_new(on_turn),
		.bytes = g_hash_table_new(NULL, NULL),
		.connections = g_hash_table_new(NULL, NULL),
		.per_user = tally_new("waiting requests and other connections"),
	};
	start_accepting(server);
	return server;
}

void server_free(Server *server)
{
	g_autoptr(GList) connections = g_hash_table_get_keys(server->connections);

	for (const GList *link = connections; link; link = link->next)
		connection_close(link->data);
	rota_free(server->rota);
	watch_clear(&server->accepting);
	g_hash_table_unref(server->connections);
	tally_free(server->per_user);
	g_hash_table_unref(server->bytes);
	g_free(server);
}

bool server_is_idle(const Server *server)
{
	return g_hash_table_size(server->connections) == 0;
}
