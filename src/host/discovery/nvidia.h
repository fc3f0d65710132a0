/* NVIDIA's back end. nvidia.c reads procfs, and the others here add to that. */
#pragma once

#include "host/discovery/backend.h"

/* nvidia_query.c: what only NVML knows, MIG slices among it. */
void nvidia_query(Card *card);

/* nvidia_nodes.c: the kernel module makes no device nodes, so each of these does if it may. */
unsigned nvidia_major(const Scan *scan);
void nvidia_add_card_nodes(Card *card, unsigned minor);
void nvidia_add_slice_nodes(const Card *card, Gpu *slice);

/* The N of its /dev/nvidiaN, or UNKNOWN. */
gint64 nvidia_minor(const Card *card);
