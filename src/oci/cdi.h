/* GPUs as a spec of the Container Device Interface, in 0.5.0: the one that every engine takes. */
#pragma once

#include "core/gpu.h"
#include "host/host.h"

#define CDI_KIND "gpuward/gpu"
#define CDI_LEASE_KIND "gpuward/lease"
#define CDI_DIRECTORY "/var/run/cdi"

/* Why a container could not be given the GPU, or NULL. */
char *cdi_objection(const Host *host, const Gpu *gpu);

/* A device for each GPU by its index and by its id, and "all". These take no lease. */
json_t *cdi_static_spec(const Host *host, const GPtrArray *gpus, json_t *warnings);

/* The spec of one device, for one container, and where it belongs. */
json_t *cdi_lease_spec(const char *name, json_t *edits);
char *cdi_lease_path(const char *name);

/* An engine never sees half of it. An unchanged one is left, or Docker would read them all anew. */
bool cdi_write(const char *path, const json_t *spec, GError **error);
