/* The parts of a policy that deal with those who have no lease, or do not use theirs. */
#pragma once

#include "base/yaml.h"
#include "core/policy.h"

/* Reads "fence", "strays" and "idle" from a file whose form is sound. */
bool policy_read_guards(Policy *policy, const YamlNode *root, GError **error);
