/* What discovery found on a host. */
#pragma once

#include "core/gpu.h"

typedef struct {
	GPtrArray *gpus;     /* Gpu, in PCI order */
	GArray *majors;	     /* unsigned: the device majors behind which GPUs appear */
	GPtrArray *warnings; /* text: what could not be read, and why */
	bool listed;	     /* every card is here, though perhaps not all that there is to know */
} Inventory;

Inventory *inventory_new(void);
void inventory_free(Inventory *inventory);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Inventory, inventory_free)

/* Takes the GPU and gives it the next index. */
void inventory_add(Inventory *inventory, Gpu *gpu);

/* "2 GPUs (2 x Tesla M60)", and what ails any of them. */
char *inventory_describe(const Inventory *inventory);

/* What `list` prints. */
json_t *inventory_to_json(const Inventory *inventory, bool with_topology);

/*
 * The GPUs that a person means, borrowed: by index, by id or the unique start of one, or all of a
 * card by its id or address. Fails with ERROR_NOT_FOUND.
 */
GPtrArray *inventory_find(const Inventory *inventory, const char *name, GError **error);
