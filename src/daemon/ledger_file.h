/* The ledger in the daemon's state directory. */
#pragma once

#include "daemon/broker.h"

/*
 * One that has been found damaged is set aside first, unless that would lose track of running jobs.
 */
Ledger *ledger_file_open(const Broker *broker, const char *state_dir, GError **error);

bool ledger_file_is_damaged(const char *state_dir);
