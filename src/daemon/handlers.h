/* The protocol's operations. Each decodes, validates, authorises, acts and answers. */
#pragma once

#include "daemon/broker.h"

void handlers_dispatch(Broker *broker, Connection *connection);
