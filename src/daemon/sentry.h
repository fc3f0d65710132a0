/*
 * Keeps a child listening for NVIDIA's faults while one of its cards is leased, and only then: an
 * idle host's driver is left alone.
 */
#pragma once

#include "core/xid.h"

typedef struct Broker Broker;
typedef struct Sentry Sentry;

Sentry *sentry_new(Broker *broker, const XidSet *application_xids);
void sentry_free(Sentry *sentry);

/* The leases or the GPUs have changed. It looks a moment later, so a short lease costs nothing. */
void sentry_review(Sentry *sentry);
