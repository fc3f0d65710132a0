#include "daemon/connection.h"

#include <errno.h>
#include <sys/socket.h>

#include "base/file.h"
#include "base/units.h"
#include "wire/protocol.h"

/* For sending the message, and again for reading the answer. */
#define STALL_LIMIT (10 * SECOND)

struct Connection {
	int fd;
	uid_t uid;
	gint64 opened;
	const ConnectionEvents *events;
	GString *input, *output;
	json_t *message;
	gsize received,
		counted; /* in bytes: its message, and with its output, what on_growth knows of */
	Watch io, stall;
	Callback on_hangup;
	void *hangup_data;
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

static void limit_stall(Connection *connection)
{
	watch_time(&connection->stall, g_get_monotonic_time() + STALL_LIMIT, on_lost, connection);
}

/* Returns true if some output has to wait for the client to read. */
static bool flush(Connection *connection)
{
	GString *output = connection->output;
	ssize_t sent = send(connection->fd, output->str, output->len, MSG_NOSIGNAL);

	if (sent < 0)
		return errno == EAGAIN;
	return g_string_erase(output, 0, sent)->len > 0;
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
	if (!send_line(connection, line) ||
	    !count(connection, connection->received + connection->output->allocated_len, NULL)) {
		connection_close(connection);
		return;
	}
	watch_fd(&connection->io, connection->fd, G_IO_OUT | G_IO_HUP | G_IO_ERR, on_writable,
		 connection);
	limit_stall(connection);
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
	watch_clear(&connection->stall);
	/* Not G_IO_IN: a client may close its writing half and still listen. */
	watch_fd(&connection->io, connection->fd, G_IO_HUP | G_IO_ERR, on_lost, connection);
}

static bool read_message(Connection *connection, GError **error)
{
	GString *input = connection->input;
	char chunk[4096];
	ssize_t size = read(connection->fd, chunk, sizeof(chunk));

	if (size < 0 && errno == EAGAIN)
		return true;
	if (size <= 0)
		return fail(error, ERROR_INVALID, "a message must end with a newline");
	g_string_append_len(input, chunk, size);
	if (input->len > PROTOCOL_MAX_REQUEST)
		return fail(error, ERROR_LIMIT, "a message may have at most %d bytes",
			    PROTOCOL_MAX_REQUEST);
	connection->received = input->len;
	return count(connection, connection->received, error) &&
	       json_take_line(input, &connection->message, error);
}

static void on_readable(void *data)
{
	Connection *connection = data;
	g_autoptr(GError) error = NULL;

	if (!read_message(connection, &error))
		connection_refuse(connection, error);
	else if (connection->message)
		connection->events->on_message(connection, connection->events->data);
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
	watch_fd(&connection->io, fd, G_IO_IN | G_IO_HUP | G_IO_ERR, on_readable, connection);
	limit_stall(connection);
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
