/*
 * Holds each lease to its memory, summed over all its processes. One that stays over is warned, and
 * then ended. It reads the GPUs only while they have a share with a cap.
 */
#pragma once

#include "core/lease.h"

typedef struct Broker Broker;
typedef struct Watchdog Watchdog;

Watchdog *watchdog_new(Broker *broker);
void watchdog_free(Watchdog *watchdog);

/* The leases or the GPUs have changed. */
void watchdog_review(Watchdog *watchdog);

/* Whether it can read all the memory that a lease has a cap on. */
bool watchdog_covers(const Watchdog *watchdog, const Lease *lease);
