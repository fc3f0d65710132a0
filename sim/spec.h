/* A simulated host as a person describes it. docs/simulator.md has the format. */
#pragma once

#include "base/json.h"

/* Texts and lists point into the document. What the file leaves out is NULL or UNKNOWN. */

/* A MIG slice, or an AMD partition. */
typedef struct {
	const char *id, *name;
	gint64 gpu_instance, compute_instance, card, render, memory_bytes;
} SpecPart;

typedef struct {
	const char *pci, *platform, *compatible, *vendor, *device, *class, *driver, *physical;
	const char *id, *name, *serial, *compute_capability, *compute_mode, *display_mode;
	const char *nvml, *hive;
	gint64 memory_bytes, reserved_bytes, numa, minor, card, render, busy_percent;
	bool asleep; /* nothing has opened it yet, so procfs does not know its UUID */
	json_t *bridges, *nvlinks, *parts_as_written;
	GPtrArray *parts; /* SpecPart */
} SpecDevice;

typedef struct {
	const char *description, *driver_version, *library_version, *nvml;
	json_t *devices_as_written;
	GPtrArray *devices; /* SpecDevice */
} Spec;

Spec *spec_read(json_t *document, GError **error);
void spec_free(Spec *spec);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Spec, spec_free)

bool spec_runs_on(const SpecDevice *device, const char *driver);

/* These end with NULL, and are in the order of NVML's numbers for them. */
extern const char *const spec_compute_modes[], *const spec_display_modes[];
