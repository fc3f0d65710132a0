/* How GPUs reach one another, and which of them go best together. */
#pragma once

#include "core/gpu.h"

/* From the worst to the best. */
typedef enum {
	LINK_SYSTEM, /* across NUMA nodes, or not known to be any nearer */
	LINK_NUMA,
	LINK_HOST_BRIDGE,
	LINK_PCIE_SWITCH,
	LINK_NVLINK,
	LINK_XGMI,
	LINK_NVSWITCH,
	LINK_CARD, /* parts of one card */
} LinkKind;

#define FABRIC_NVSWITCH "nvswitch"

typedef struct {
	LinkKind kind;
	unsigned strength; /* NVLinks between the two, or PCI bridges above both */
} Link;

Link topology_link(const Gpu *a, const Gpu *b);

/*
 * Cuts `gpus` down to `count`, in the order that they had: the set whose worst link is best, and of
 * those the one whose links are best in sum.
 */
void topology_choose(GPtrArray *gpus, unsigned count);

/* A row for each GPU, with its link to each: "nvlink:4", "numa", and so on; null to itself. */
json_t *topology_to_json(const GPtrArray *gpus);
