/*
 * The protocol's operations. Each decodes, validates, authorises and acts. If it succeeds, it has
 * answered or is holding the connection.
 */
#pragma once

#include "daemon/broker.h"

typedef bool Operation(Broker *broker, Connection *connection, GError **error);

Operation op_list, op_status, op_drain, op_resume;	    /* op_gpus.c */
Operation op_run, op_acquire, op_keep, op_join, op_release; /* op_leases.c */

/* Every message has "version" and "op", which are checked first, and no key that we do not know. */
#define DECODE(connection, error, members, ...)                                                  \
	json_read(connection_message(connection), error, "{s:o, s:o, " members " !}", "version", \
		  &(json_t *){ NULL }, "op", &(json_t *){ NULL }, ##__VA_ARGS__)
