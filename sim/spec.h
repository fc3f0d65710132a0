/* The description of a simulated host, from its file. docs/simulator.md has the format. */
#pragma once

#include "base/json.h"

/* Tells the stand-in NVML where the file is. */
#define SPEC_VARIABLE "GPUWARD_SIM_HOST"

/* Texts point into the document. What the file leaves out is NULL or UNKNOWN. */
typedef struct {
	const char *pci, *vendor, *driver;
	const char *id, *name, *serial, *compute_capability, *compute_mode, *display_mode;
	gint64 memory_bytes, numa, minor, card, render;
	bool lost;   /* NVML says that it has fallen off the bus */
	bool asleep; /* nothing has opened it yet, so procfs does not know its UUID */
} SpecDevice;

typedef struct {
	json_t *document;
	const char *description, *driver_version, *nvml;
	GPtrArray *devices; /* SpecDevice, in PCI order */
} Spec;

Spec *spec_load(const char *path, GError **error);
void spec_free(Spec *spec);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Spec, spec_free)

/* Whether NVIDIA's own driver runs it. */
bool spec_is_nvidia(const SpecDevice *device);

/* These end with NULL, and are in the order of NVML's numbers for them. */
extern const char *const spec_compute_modes[], *const spec_display_modes[];
