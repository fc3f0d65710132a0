/*
 * What a real driver would remember, as files below the simulated host's root, where the stand-in
 * NVML, the stand-in MPS and gpuward-sim-load all see it. Cards go by their addresses.
 */
#pragma once

#include <sys/types.h>

#include "spec.h"

#define DRIVER_DIRECTORY "driver"

/* A file in the simulated host's root. */
char *driver_path(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* The host's description, which is kept for good; or NULL on a captured host. */
const Spec *driver_spec(void);

/* Whether it is as new as MPS v3 and cgroups' limits. */
bool driver_is_615(void);

typedef struct {
	pid_t pid;
	gint64 bytes;
	bool through_mps;
	gint64 instance, compute_instance; /* MIG's, or UNKNOWN */
} Use;

/* It lasts as long as the process. */
bool driver_add_use(const char *card, Use use);

/* Use */
GArray *driver_uses(const char *card);

/* Numbers that root sets; UNKNOWN until then. `cgroup` is a full path, or NULL for the card. */
gint64 driver_setting(const char *card, const char *cgroup);
bool driver_set(const char *card, const char *cgroup, gint64 value);

bool driver_is_exclusive(const SpecDevice *card);
