/* A process's variables, as OCI and CDI list them: "NAME=VALUE". */
#pragma once

#include "base/json.h"

/* `name` ends at any '='. Finding gives the whole entry, or NULL. */
const char *env_find(json_t *env, const char *name);
void env_remove(json_t *env, const char *name);
