/* An Intel GPU's own memory, which sysfs does not show. An integrated one has none. */
#pragma once

#include <glib.h>

/* Each asks its driver through an open render node, and gives bytes or UNKNOWN. */
gint64 intel_memory_i915(int fd);
gint64 intel_memory_xe(int fd);
