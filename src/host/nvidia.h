/* NVIDIA's cards, as sysfs and procfs show them. nvml.h adds what only the library knows. */
#pragma once

#include "core/inventory.h"
#include "host/pci.h"

/* The card behind a PCI device, or NULL if it is another vendor's. */
Gpu *nvidia_read(const Host *host, const PciDevice *device);

/* Adds the driver's majors, and the nodes that all its cards share. */
void nvidia_describe_driver(const Host *host, Inventory *inventory);
