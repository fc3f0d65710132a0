/* The PCI devices that might be GPUs, from sysfs. */
#pragma once

#include "host/host.h"

typedef struct {
	char *address; /* "0000:3b:00.0" */
	char *path;    /* its directory, below the host's root */
	char *driver;  /* or NULL */
	gint64 vendor, numa;
} PciDevice;

/* Every display controller, as PciDevice, in PCI order. */
GPtrArray *pci_list_displays(const Host *host);
