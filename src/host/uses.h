/*
 * Which processes are on a GPU: from NVML, or from their descriptors. Reading either can block, so
 * this is for a child.
 *
 * A use has "pid", and where they are known "bytes" and "work", a count that rises while the GPU
 * works for it. Uses with one "client" are the same memory. One is "blind" if its driver says
 * that it is a client, and not what it has. "lease" is the one that the process or an ancestor has
 * in its environment.
 */
#pragma once

#include "core/gpu.h"
#include "host/discovery/nvml.h"

/* NULL if it does not tell. */
json_t *uses_ask_nvml(const NvmlDevice *card, const Gpu *gpu);

/*
 * For each GPU's id, the uses of its own nodes by the process with this number; or with NULL by
 * any.
 */
json_t *uses_find_open(const Host *host, const GPtrArray *gpus, const char *pid);

/* The device memory that the text of an fdinfo file shows, and its client; or UNKNOWN. */
gint64 uses_read_fdinfo(const char *text, gint64 *client);

/* Its count of work, or UNKNOWN. */
gint64 uses_read_work(const char *text);
