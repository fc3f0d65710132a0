#include "daemon/connection.h"

#include <errno.h>
#include <sys/socket.h>

#include "base/file.h"
#include "base/units.h"
#include "wire/protocol.h"

/* For sending the message, and again for reading the answer. */
#define STALL_LIMIT (10 * SECOND)

/* About what jansson needs for each, in bytes. */
enum { VALUE_WEIGHT = 80, OBJECT_WEIGHT = 256 };

struct Connection {
	int fd;
	uid_t uid;
	gint64 opened;
	const ConnectionEvents *events;
	GString *input; /* NULL once it is a message */
	GString *output;
	json_t *message;
	gsize weight;  /* of the message, in bytes of memory */
	gsize counted; /* what on_growth knows of: that, and unread output */
	gsize sent;    /* of the output */
	Watch io, stall;
	Callback on_hangup;
	void *hangup_data;
	Handler resumed;
	Broker *broker; /* for that */
};

static bool count(Connection *connection, gsize bytes, GError **error)
{
	const gssize growth = (gssize)(bytes - connection->counted);

	connection->counted = bytes;
	return connection->events->on_growth(connection, growth, connection->events->data, error);
}

void connection_close(Connection *connection)
{
	watch_clear(&connection->io);
	watch_clear(&connection->stall);
	count(connection, 0, NULL);
	connection->events->on_close(connection, connection->events->data);
	close_fd(&connection->fd);
	if (connection->input)
		g_string_free(connection->input, TRUE);
	g_string_free(connection->output, TRUE);
	json_decref(connection->message);
	g_free(connection);
}

static void on_lost(void *data)
{
	Connection *connection = data;

	if (connection->on_hangup)
		connection->on_hangup(connection->hangup_data);
	connection_close(connection);
}

/* Returns true if some output has to wait for the client to read. */
static bool flush(Connection *connection)
{
	GString *output = connection->output;
	const ssize_t sent = send(connection->fd, output->str + connection->sent,
				  output->len - connection->sent, MSG_NOSIGNAL);

	if (sent < 0)
		return errno == EAGAIN;
	return (connection->sent += sent) < output->len;
}

static void on_writable(void *connection)
{
	if (!flush(connection))
		connection_close(connection);
}

static bool send_line(Connection *connection, json_t *line)
{
	json_append_line(connection->output, line);
	json_decref(line);
	return flush(connection);
}

static void finish(Connection *connection, json_t *line)
{
	connection->on_hangup = NULL;
	if (!send_line(connection, line) || !count(connection, connection->weight, NULL)) {
		connection_close(connection);
		return;
	}
	/* This may pass the cap, or others' waiters could make a status too large to be had. */
	count(connection, connection->weight + connection->output->len, NULL);
	watch_fd(&connection->io, connection->fd, G_IO_OUT, on_writable, connection);
	watch_time(&connection->stall, g_get_monotonic_time() + STALL_LIMIT, on_lost, connection);
}

void connection_answer(Connection *connection, json_t *result)
{
	finish(connection, json_pack("{s:o}", "result", result));
}

void connection_refuse(Connection *connection, const GError *error)
{
	finish(connection, protocol_error(error));
}

void connection_notify(Connection *connection, const char *reason)
{
	send_line(connection, json_pack("{s:{s:o}}", "waiting", "reason", json_text(reason)));
}

void connection_hold(Connection *connection, Callback on_hangup, void *data)
{
	connection->on_hangup = on_hangup;
	connection->hangup_data = data;
	/* Not G_IO_IN: a client may close its writing half and still listen. */
	watch_fd(&connection->io, connection->fd, G_IO_HUP, on_lost, connection);
}

static void await_turn(void *data)
{
	Connection *connection = data;

	watch_clear(&connection->io);
	watch_clear(&connection->stall);
	connection->events->on_ready(connection, connection->events->data);
}

void connection_resume(Connection *connection, Handler handler, Broker *broker)
{
	connection->on_hangup = NULL;
	connection->resumed = handler;
	connection->broker = broker;
	await_turn(connection);
}

/* Without its texts. Parsed, "{}," is a hundred times as large. */
static gsize weigh(json_t *value)
{
	gsize weight = json_is_object(value) || json_is_array(value) ? OBJECT_WEIGHT : 0;
	const char *key;
	json_t *member;

	json_each(item, value)
		weight += VALUE_WEIGHT + weigh(item);
	json_object_foreach(value, key, member)
		weight += VALUE_WEIGHT + weigh(member);
	return weight;
}

/* Reads up to the end of the line, as far as it has come. */
static bool read_input(Connection *connection, GError **error)
{
	char chunk[4096];
	ssize_t size = 0;

	while (!memchr(chunk, '\n', size)) {
		size = read(connection->fd, chunk, sizeof(chunk));
		if (size < 0 && errno == EAGAIN)
			break;
		if (size <= 0)
			return fail(error, ERROR_INVALID, "a message must end with a newline");
		if (g_string_append_len(connection->input, chunk, size)->len > PROTOCOL_MAX_REQUEST)
			return fail(error, ERROR_LIMIT, "a message may have at most %d bytes",
				    PROTOCOL_MAX_REQUEST);
	}
	return true;
}

static bool read_message(Connection *connection, GError **error)
{
	if (!read_input(connection, error))
		return false;
	connection->weight = connection->input->len;
	if (!json_take_line(connection->input, &connection->message, error))
		return false;
	if (connection->message) {
		connection->weight += weigh(connection->message);
		g_string_free(g_steal_pointer(&connection->input), TRUE);
	}
	return count(connection, connection->weight, error);
}

void connection_take_turn(Connection *connection)
{
	g_autoptr(GError) error = NULL;

	if (connection->resumed) {
		connection->resumed(connection->broker, connection);
	} else if (!read_message(connection, &error)) {
		connection_refuse(connection, error);
	} else if (connection->message) {
		connection->events->on_message(connection, connection->events->data);
	} else if (g_get_monotonic_time() >= connection->opened + STALL_LIMIT) {
		connection_close(connection);
	} else {
		watch_fd(&connection->io, connection->fd, G_IO_IN, await_turn, connection);
		watch_time(&connection->stall, connection->opened + STALL_LIMIT, on_lost,
			   connection);
	}
}

Connection *connection_new(int fd, const ConnectionEvents *events)
{
	Connection *connection = g_new(Connection, 1);
	struct ucred peer = { .uid = -1 };

	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) });
	*connection = (Connection){
		.fd = fd,
		.uid = peer.uid,
		.opened = g_get_monotonic_time(),
		.events = events,
		.input = g_string_new(NULL),
		.output = g_string_new(NULL),
	};
	return connection;
}

int connection_fd(const Connection *connection)
{
	return connection->fd;
}

uid_t connection_uid(const Connection *connection)
{
	return connection->uid;
}

json_t *connection_message(const Connection *connection)
{
	return connection->message;
}

gint64 connection_opened(const Connection *connection)
{
	return connection->opened;
}
