/*
 * A grant as a container gets it: edits for gpuward-runtime to apply, or a CDI spec.
 *
 * An engine reads a spec before anything of ours is called. So between its starts, a container's
 * spec stands by with the GPUs that it last had, and its hook asks for those and no others.
 */
#pragma once

#include "daemon/holding.h"

/*
 * holding_grant, and its description with "edits". Before its first start, this writes a
 * container's spec.
 */
json_t *outfit_grant(Broker *broker, Holding *holding, GError **error);

/* The same for a scheduler's task, whose "edits" have only nodes and mounts. */
json_t *outfit_task(const Broker *broker, Holding *holding, GError **error);

/*
 * Once its container has started: notes the lease's GPUs in the ticket, and has its spec stand by.
 */
bool outfit_stand_by(const Broker *broker, Ticket *ticket, const Lease *lease, GError **error);

/* Gives the specs that stand by today's nodes and libraries. */
void outfit_renew_specs(const Broker *broker);

/* Removes a ticket, and its spec. */
bool outfit_discard(const Broker *broker, const Ticket *ticket, GError **error);
