/* What `list` shows to one person, whether a daemon or the command itself has read the host. */
#pragma once

#include "core/person.h"
#include "core/policy.h"

/* `matches` is a list of patterns, or NULL. A bad one is ERROR_INVALID. */
json_t *listing_make(const Policy *policy, const Inventory *inventory, const Person *person,
		     json_t *matches, bool with_topology, GError **error);
