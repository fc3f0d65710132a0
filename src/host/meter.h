/*
 * A child that reads how much of some GPUs' memory each process has. At every beat it reports
 * {"gpu": ID, "uses": [...]} for each GPU, as in uses.h; with null if the driver does not tell all.
 */
#pragma once

#include "base/units.h"
#include "host/host.h"

#define METER_BEAT (500 * MILLISECOND)

/* A ChildWork. `gpus` is a GPtrArray: one of NVIDIA's GPUs, or any number of others. */
void meter_run(const Host *host, int fd, const void *gpus);
