/* This host and its policy as a command reads them itself, with no daemon. */
#pragma once

#include "core/policy.h"
#include "host/policy_file.h"

/* Whether a daemon that runs would be speaking of the same host. */
bool local_may_ask_daemon(void);

/* That of a daemon which runs and speaks of this host, or NULL. */
json_t *local_status(void);

/* The named file; or with NULL, that of a daemon which runs, else the usual one. */
PolicyFile *local_policy_file(const char *named);

/* Reads the policy, which it returns, and the GPUs as they are under it. */
Policy *local_read(const PolicyFile *file, Inventory **inventory, GError **error);
