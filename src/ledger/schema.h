/* The ledger's tables, and the way from each released version to the next. */
#pragma once

#include "ledger/db.h"

/*
 * Creates or upgrades the tables. A file of a later release, or of another program, is untouched.
 */
bool schema_upgrade(Db *db, GError **error);
