/* Accepts connections, within each user's allowance, and lets users take turns at the handlers. */
#pragma once

#include "daemon/broker.h"

typedef struct Server Server;

Server *server_new(int listener, Broker *broker);

/* Hangs up on every client, which will then try the next daemon. */
void server_free(Server *server);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Server, server_free)

bool server_is_idle(const Server *server);
