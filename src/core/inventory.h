/* What discovery found on a host. */
#pragma once

#include "core/gpu.h"

typedef struct {
	GPtrArray *gpus;	 /* Gpu, in PCI order */
	GPtrArray *shared_nodes; /* Node: what every workload needs, such as /dev/nvidiactl */
	GArray *majors;		 /* unsigned: the device majors behind which GPUs appear */
	GPtrArray *warnings;	 /* text: what could not be read, and why */
} Inventory;

Inventory *inventory_new(void);
void inventory_free(Inventory *inventory);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Inventory, inventory_free)

/* Takes the GPU and gives it the next index. */
void inventory_add(Inventory *inventory, Gpu *gpu);

/* "2 GPUs (2 x Tesla M60)", and what ails any of them. */
char *inventory_describe(const Inventory *inventory);

/* What `list` prints. */
json_t *inventory_to_json(const Inventory *inventory);
