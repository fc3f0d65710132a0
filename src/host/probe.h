/*
 * Discovery in a child process. Even procfs can block on a sick driver, so the child does all the
 * reading and reports each finding as it goes. When it falls silent for too long it is killed, and
 * what it has told so far stands.
 */
#pragma once

#include "base/units.h"
#include "core/inventory.h"
#include "host/host.h"
#include "host/process.h"

/* Without persistence mode, NVIDIA's driver needs seconds to wake its cards. */
#define PROBE_PATIENCE (10 * SECOND)

typedef struct Probe Probe;

Probe *probe_start(const Host *host, GError **error);

/* Kills the child. If it is stuck in the driver and cannot die yet, the caller reaps it later. */
void probe_free(Probe *probe);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Probe, probe_free)

Process *probe_child(const Probe *probe);
int probe_fd(const Probe *probe);
gint64 probe_deadline(const Probe *probe);

/* Takes what has arrived, without waiting. True once the child is done or the deadline is past. */
bool probe_advance(Probe *probe);

/* All that is known so far, with a warning if that is not everything. */
Inventory *probe_inventory(const Probe *probe);

/* A whole probe, for a program with nothing else to do. */
Inventory *probe_run(const Host *host, GError **error);
