/* What a policy's fence would keep from the GPUs, for `check` to name before it goes up. */
#pragma once

#include "core/policy.h"

/* Adds warnings, if the policy enables the fence. It must have been applied to the inventory. */
void lockout_warn(const Policy *policy, const Inventory *inventory, json_t *warnings);
