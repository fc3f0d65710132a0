/*
 * The schedulers' parts of the cgroup tree. A scheduler confines its own jobs, so the fence lets
 * all of its part reach the GPUs that are delegated or leased to it.
 */
#pragma once

#include "core/request.h"
#include "daemon/connection.h"

typedef struct Broker Broker;
typedef struct Precincts Precincts;

Precincts *precincts_new(Broker *broker);
void precincts_free(Precincts *precincts);

/* The GPUs, the policy or a scheduler's leases have changed. */
void precincts_review(Precincts *precincts);

/* Logs a warning, once, if a scheduler calls from a cgroup that is none of its known ones. */
void precincts_check_caller(Precincts *precincts, Holder scheduler, const Connection *connection);
