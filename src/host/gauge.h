/*
 * A child that reads how busy, hot and full some GPUs are, and who is on them. At every beat it
 * reports {"gpu": ID, "readings": {...}, "uses": [...]} for each, leaving out what the driver does
 * not tell. Each GPU has a thread of its own, so that one that hangs hides no other.
 *
 * The uses are as in uses.h. One is "unproven" if NVML names a process that has none of the GPU's
 * nodes open, as it does when its numbers are another PID namespace's.
 */
#pragma once

#include "base/units.h"
#include "host/host.h"

#define GAUGE_BEAT (1 * SECOND)

/* A ChildWork. `gpus` is a GPtrArray. A part of a card has no readings. */
void gauge_run(const Host *host, int fd, const void *gpus);
