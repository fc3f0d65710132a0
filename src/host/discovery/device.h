/* The devices in sysfs that might be GPUs. */
#pragma once

#include "host/discovery/scan.h"

enum { PCI_NVIDIA = 0x10de, PCI_AMD = 0x1002, PCI_INTEL = 0x8086 };

typedef struct {
	char *path;	/* its own directory */
	char *address;	/* "0000:3b:00.0", or NULL if it is not on PCI */
	char *driver;	/* or NULL */
	char *uevent;	/* or NULL */
	char *physical; /* of an SR-IOV function: its card's address */
	gint64 vendor, model, numa;
} Device;

/*
 * PCI's display controllers in PCI order, then whatever else has a render node. A card with SR-IOV
 * functions is left out in favour of them.
 */
GPtrArray *device_list(const Scan *scan);

/* The directories of the devices that have a DRM node whose name starts so. */
GPtrArray *device_list_owners(const Scan *scan, const char *prefix);
