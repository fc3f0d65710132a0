/* What discovery knows of each kind of GPU. */
#pragma once

#include "core/gpu.h"
#include "host/discovery/device.h"

/* A device while it is being read. */
typedef struct {
	const Scan *scan;
	const Device *device;
	const struct Backend *backend;
	Gpu *gpu;	  /* the whole of it, filled in as far as sysfs has any device */
	GPtrArray *parts; /* Gpu; if there are any, they are offered and the whole is not */
} Card;

typedef struct Backend {
	/* Whether the device is one of this back end's GPUs, usable or not. */
	bool (*claims)(const Scan *scan, const Device *device);
	/*
	 * These are optional. A card that has none of `drivers` is listed as failed, and not read.
	 */
	const char *vendor;
	const char *const *drivers;
	/* Reads sysfs and procfs. */
	void (*read)(Card *card);
	/* Optional: calls the driver. What `read` found has been reported by then. */
	void (*query)(Card *card);
	bool loads_library; /* for that */
	/* Optional: adds the majors, besides DRM's, behind which its GPUs appear. */
	void (*add_majors)(const Scan *scan, json_t *majors);
} Backend;

extern const Backend nvidia_backend, amd_backend, intel_backend, drm_backend;
