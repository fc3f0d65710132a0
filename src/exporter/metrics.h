/* The daemon's status as metrics. docs/monitoring.md lists them; their names are frozen. */
#pragma once

#include "base/json.h"

/* `status` is NULL if no daemon answered. */
GString *metrics_render(const json_t *status);
