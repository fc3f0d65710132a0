/* Leases for GPUs that a scheduler has picked. */
#pragma once

#include "daemon/holding.h"

/*
 * Takes the request, whose tenant is set, and gives it a lease in the place of the `old` ones. One
 * whose assignment is `running` has its GPUs already, so a drain does not keep it out.
 */
Holding *assign(Broker *broker, Request *request, const GPtrArray *old, GError **error);
