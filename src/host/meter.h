/*
 * A child that reads how much of some GPUs' memory each process has: from NVML, or from the fdinfo
 * of DRM nodes. At every beat it reports a line for each GPU:
 *
 *   {"gpu": ID, "uses": [[PID, CLIENT, BYTES, LEASE], ...]}
 *
 * Entries with one CLIENT are the same memory. LEASE is the one that the process or an ancestor
 * has in its environment, or -1. "uses" is null if the driver does not tell.
 */
#pragma once

#include "base/units.h"
#include "host/host.h"

#define METER_BEAT (500 * MILLISECOND)

/* A ChildWork. `gpus` is a GPtrArray: one of NVIDIA's GPUs, or any number of others. */
void meter_run(const Host *host, int fd, const void *gpus);

/* The device memory that the text of an fdinfo file shows, and its client; or UNKNOWN. */
gint64 meter_read_fdinfo(const char *text, gint64 *client);
