/*
 * Discovery in a child process. Even procfs can block on a sick driver, so the child does all the
 * reading and reports each finding as it goes. What it has told so far can be used at any time.
 */
#pragma once

#include "base/units.h"
#include "core/inventory.h"
#include "host/child.h"
#include "host/discovery/discovery.h"

/* After this much silence, cards that have not been read count as not answering. */
#define PROBE_PATIENCE (10 * SECOND)

typedef struct {
	Child *child;
	json_t *findings; /* the child's lines, merged */
	gint64 patience;
} Probe;

Probe *probe_start(const Host *host, DiscoveryOptions options, GError **error);
void probe_free(Probe *probe);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Probe, probe_free)

/* Takes what has arrived, without waiting. True once there is no more to come. */
bool probe_advance(Probe *probe);

/* When its patience runs out, unless the child speaks again. */
gint64 probe_deadline(const Probe *probe);

/* All that is known so far. */
Inventory *probe_inventory(const Probe *probe);

/* Runs a probe to its end or its deadline, for a program with nothing else to do. */
Probe *probe_run(DiscoveryOptions options, GError **error);
