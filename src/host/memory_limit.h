/* The kernel's cap on the GPU memory of a cgroup. It can block in a driver, so a child sets it. */
#pragma once

#include "core/gpu.h"
#include "host/host.h"

/* Whether memory_limit_set is worth a try. This does not block. */
bool memory_limit_is_offered(int cgroup_fd, const Gpu *gpu);

/* True only if the limit was read back. It goes with the cgroup, whose full path this takes. */
bool memory_limit_set(const Host *host, const char *cgroup, const Gpu *gpu, gint64 bytes);
