/*
 * One client's connection: one message in, then any number of notices and one answer out. Nothing
 * here blocks, and a client that stalls is dropped. It is read only when it is given a turn.
 */
#pragma once

#include <sys/types.h>

#include "base/json.h"
#include "base/watch.h"

typedef struct Broker Broker;
typedef struct Connection Connection;

typedef void (*Handler)(Broker *broker, Connection *connection);

typedef struct {
	/* Must lead to connection_take_turn. It does not end by itself meanwhile. */
	void (*on_ready)(Connection *connection, void *data);
	/* Must lead to connection_answer, connection_refuse or connection_hold. */
	void (*on_message)(Connection *connection, void *data);
	void (*on_close)(Connection *connection, void *data);
	/* It holds so many more bytes, or fewer. Fails if its user's now hold too many. */
	bool (*on_growth)(Connection *connection, gssize bytes, void *data, GError **error);
	void *data;
} ConnectionEvents;

/* Takes the descriptor. The connection is ready for its first turn. */
Connection *connection_new(int fd, const ConnectionEvents *events);

void connection_take_turn(Connection *connection);

/* These three end the connection, which the caller must then forget. The first takes `result`. */
void connection_answer(Connection *connection, json_t *result);
void connection_refuse(Connection *connection, const GError *error);
void connection_close(Connection *connection);

/* Puts off the answer. If the client goes away first, `on_hangup` is called and the connection
 * ends. */
void connection_hold(Connection *connection, Callback on_hangup, void *data);

/* Ends a hold. The handler is called at the connection's next turn. */
void connection_resume(Connection *connection, Handler handler, Broker *broker);

/* Tells a held client why it waits. */
void connection_notify(Connection *connection, const char *reason);

int connection_fd(const Connection *connection);
uid_t connection_uid(const Connection *connection); /* from the kernel */
json_t *connection_message(const Connection *connection);
gint64 connection_opened(const Connection *connection); /* monotonic */
