/*
 * Reading a host's GPUs. This can block in a driver, so it runs only in a probe's child, with a
 * thread for each card: one that hangs costs no other. findings.h reads what it reports.
 */
#pragma once

#include "host/host.h"

typedef enum {
	DISCOVERY_MAKE_NODES = 1 << 0, /* make NVIDIA's device nodes where they are missing */
	DISCOVERY_CAPTURE = 1 << 1,    /* also report everything that is read */
} DiscoveryFlags;

typedef struct {
	DiscoveryFlags flags;
	const GPtrArray
		*extra_drivers; /* of virtual displays that are to count as GPUs; optional */
} DiscoveryOptions;

void discovery_run(const Host *host, int fd, DiscoveryOptions options);
