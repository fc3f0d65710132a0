/* The parts of `status` that are about sharing. Each prints nothing if it has nothing to say. */
#pragma once

#include "base/json.h"

/* The GPUs that can be shared, and each share with what holds it to its limits. */
void share_view_print(const json_t *status);

/* What users have been told of their leases, running or ended. */
void share_view_print_notes(const json_t *status);
