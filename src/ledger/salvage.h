/* Making a new ledger of what can be read from a damaged one, which is kept. */
#pragma once

#include "base/error.h"

/* Whether the ledger at `path` has been found damaged, by this daemon or an earlier one. */
bool salvage_is_due(const char *path);

/*
 * Returns the name that the damaged file now has, and sets `*lost` if leases that were open may be
 * missing. If that is so and `must_be_whole`, it fails and changes nothing.
 */
char *salvage_ledger(const char *path, bool must_be_whole, bool *lost, GError **error);
