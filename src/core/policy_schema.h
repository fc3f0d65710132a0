/* Which keys a policy file has, and what form each value takes. */
#pragma once

#include "base/yaml.h"

/* Checks every key and value. After this, policy_parse.c reads them without further doubt. */
bool policy_schema_check(const YamlNode *root, GError **error);

/* A key's value, or NULL if it is absent or empty. `map` may be NULL. */
const YamlNode *policy_value(const YamlNode *map, const char *key);

/* The items of a list. A single value is a list of one, and NULL a list of none. */
GPtrArray *policy_items(const YamlNode *value);
