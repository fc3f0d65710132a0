/* The topology of AMD's compute driver, which has a node for each card or partition. */
#pragma once

#include "host/discovery/scan.h"

typedef struct {
	gint64 ordinal; /* ROCm's number for it */
	char *address;	/* a partition's is its card's, with its own number as the function */
	gint64 render_minor, memory_bytes;
	guint64 unique_id, hive_id; /* or 0 */
} KfdNode;

/* The GPUs among the nodes, as KfdNode. They are read once, and last as long as the process. */
const GPtrArray *kfd_nodes(const Scan *scan);
