/* What the tables are made from: a status, with ways to find things in it. */
#pragma once

#include "top/history.h"

typedef struct {
	json_t *status;	       /* NULL until the daemon has answered */
	json_t *gpus, *leases; /* by id */
	History *history;
	json_t *subject; /* whose details are open; borrowed */
} Scene;

Scene scene_new(void);
void scene_clear(Scene *scene);

/* Takes the status. What pointed into the last one is void. */
void scene_update(Scene *scene, json_t *status);

/* These give NULL for an id that is NULL or not shown. */
json_t *scene_gpu(const Scene *scene, const char *id);
json_t *scene_lease(const Scene *scene, const char *id);

/* The first stray on a GPU, or NULL. */
const json_t *scene_stray_on(const Scene *scene, const json_t *gpu);

typedef enum { GPU_FAILED, GPU_DRAINED, GPU_LEASED, GPU_DELEGATED, GPU_FREE, GPU_STATES } GpuState;

GpuState scene_gpu_state(const json_t *gpu);
const char *scene_state_name(GpuState state);
