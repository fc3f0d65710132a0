/*
 * The GPUs' readings. They are taken while someone keeps asking, and once when the lookout says so;
 * otherwise idle cards can sleep. Each goes to the census.
 */
#pragma once

#include "core/gpu.h"
#include "daemon/connection.h"

typedef struct Gauges Gauges;

#define GAUGES_STALE (5 * SECOND)

Gauges *gauges_new(Broker *broker);
void gauges_free(Gauges *gauges);

/*
 * Calls the handler once every GPU has a reading that is no older than `age`, or after `patience`.
 * A driver that has used that up is not waited for again while someone keeps asking.
 */
void gauges_when_read(Gauges *gauges, Connection *connection, Handler handler, gint64 age,
		      gint64 patience);

/* Calls the handler once the daemon's first sample is in, or is late. */
void gauges_when_sampled(Gauges *gauges, Connection *connection, Handler handler);
bool gauges_have_sampled(const Gauges *gauges);

/* Has each GPU read once. */
void gauges_sample(Gauges *gauges);

/* A GPU may have been drained, or a drained one freed. */
void gauges_review(Gauges *gauges);

/* Whether the GPUs are being read, or were a moment ago. */
bool gauges_are_at_work(const Gauges *gauges);

/* With "age-ms"; JSON's null if it has none that are fresh. */
json_t *gauges_show(const Gauges *gauges, const Gpu *gpu);
