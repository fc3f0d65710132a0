/* How a lease or a mark names a GPU. It outlives inventories, so it cannot point at one. */
#pragma once

#include "core/gpu.h"

typedef struct {
	char *id, *pci, *part_of, *name;
} GpuRef;

GpuRef *gpu_ref_new(const char *id, const char *pci, const char *part_of, const char *name);
GpuRef *gpu_ref_to(const Gpu *gpu);

/* The whole card, if the GPU is a MIG slice or a partition of one. */
GpuRef *gpu_ref_to_card(const Gpu *gpu);

void gpu_ref_free(GpuRef *ref);

bool gpu_ref_is(const GpuRef *ref, const Gpu *gpu);

/* Also true of a card and its parts, which is what holds when a card is split or joined. */
bool gpu_ref_overlaps(const GpuRef *ref, const Gpu *gpu);
