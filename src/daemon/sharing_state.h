/* Whether each GPU can be shared just now, and how that is shown. */
#pragma once

#include "daemon/broker.h"

/*
 * Sets each GPU's mps_fault, by looking for MPS's program and knocking at the administrator's
 * control daemons. Returns true if any has changed.
 */
bool sharing_inspect(const Broker *broker);

/* The same, and the queue is reviewed if need be. */
void sharing_refresh(Broker *broker);

/* A GPU's "sharing" in `status`. */
json_t *sharing_to_json(const Broker *broker, const Gpu *gpu);
