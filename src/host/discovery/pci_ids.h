/* Names from the system's pci.ids, for drivers that give none. The file is optional. */
#pragma once

#include "host/discovery/scan.h"

/* These give NULL for what it does not list. */
char *pci_ids_vendor(const Scan *scan, gint64 vendor);
char *pci_ids_model(const Scan *scan, gint64 vendor, gint64 model);
