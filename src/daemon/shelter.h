/*
 * A cgroup for an MPS control daemon and its servers, which run as users, that has a pass for its
 * GPUs. It lies below the one that the daemon was in, whose other processes gain nothing.
 */
#pragma once

#include "daemon/broker.h"
#include "host/cgroup.h"

/*
 * Brings `*shelter` up to date for a seat with these leases, and moves a daemon that runs into it.
 * It does nothing unless the policy asks for a fence.
 */
void shelter_keep(const Broker *broker, const Seat *seat, const GPtrArray *leases,
		  Cgroup **shelter);

/* For a child that is about to start a control daemon. */
bool shelter_enter(const Cgroup *shelter, GError **error);

/* Takes its pass away, and removes it if it is empty. */
void shelter_abandon(const Broker *broker, Cgroup **shelter);
