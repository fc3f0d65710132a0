/* Passes a message to its operation, once the inventory is as fresh as that needs. */
#pragma once

#include "daemon/broker.h"

void handlers_dispatch(Broker *broker, Connection *connection);
