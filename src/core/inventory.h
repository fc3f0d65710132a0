/* What discovery found on a host. */
#pragma once

#include "core/gpu.h"

typedef struct {
	GPtrArray *gpus;     /* Gpu, in PCI order */
	GArray *majors;	     /* unsigned: the device majors behind which GPUs appear */
	GPtrArray *displays; /* Node: those behind them that are no GPU's, such as a console */
	GPtrArray *warnings; /* text: what could not be read, and why */
	bool listed;	     /* every card is here, though perhaps not all that there is to know */
} Inventory;

Inventory *inventory_new(void);
void inventory_free(Inventory *inventory);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Inventory, inventory_free)

/* Takes the GPU and gives it the next index. */
void inventory_add(Inventory *inventory, Gpu *gpu);

/* How many of these GPUs there are of each gpu_model. */
GHashTable *gpus_count_models(const GPtrArray *gpus);

/* "2 GPUs (2 x Tesla M60)", and how many of them cannot be used. */
char *gpus_describe(const GPtrArray *gpus);

/* What `list` prints of those of the inventory's GPUs that are `shown`. */
json_t *inventory_to_json(const Inventory *inventory, const GPtrArray *shown, bool with_topology);

/* The GPU with just that id, or NULL. The id may be NULL. */
Gpu *inventory_gpu(const Inventory *inventory, const char *id);

bool inventory_has_silent_gpu(const Inventory *inventory);

/*
 * The nodes behind its majors that need no lease, borrowed: shared ones, ignored GPUs' and
 * displays'.
 */
GPtrArray *inventory_public_nodes(const Inventory *inventory);

/* Whether `name` means the whole card that this GPU is a part of. */
bool gpu_card_goes_by(const Gpu *gpu, const char *name);

/*
 * The GPUs that a person means, borrowed: by index, by id or the unique start of one, or all of a
 * card by its id or address. Fails with ERROR_NOT_FOUND.
 */
GPtrArray *inventory_find(const Inventory *inventory, const char *name, GError **error);
