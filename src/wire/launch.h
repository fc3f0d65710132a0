/* Starting the on-demand daemon. */
#pragma once

#include "base/error.h"

/* Returns once it listens, or another has beaten it to the socket. */
bool launch_daemon(const char *socket_path, GError **error);
