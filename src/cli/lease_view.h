/* The tables of leases and of waiters in `status`. */
#pragma once

#include "base/json.h"

void lease_view_print(const json_t *status);
void lease_view_print_waiters(json_t *waiters);
