/* The table of `list --topology`. */
#pragma once

#include "base/json.h"

void topology_view_print(const json_t *list);
