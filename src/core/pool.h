/* The host's GPUs and the leases on them. A GPU has one whole lease, or shares, or none. */
#pragma once

#include "core/inventory.h"
#include "core/lease.h"

typedef struct {
	Inventory *inventory;
	GPtrArray *leases;   /* Lease, oldest first; not owned */
	GHashTable *holders; /* each Gpu to its leases */
	GPtrArray *kept;     /* GpuRef, not owned: granted to nobody for a moment */
	bool drains_lifted;  /* in a trial for a task that has its GPUs already */
} Pool;

/* A pool starts with no GPUs. */
Pool *pool_new(void);
void pool_free(Pool *pool);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pool, pool_free)

/* Takes the inventory. Leases stay with their cards. */
void pool_set_inventory(Pool *pool, Inventory *inventory);

void pool_add_lease(Pool *pool, Lease *lease);
void pool_remove_lease(Pool *pool, Lease *lease);

/* The leases on a GPU of the inventory, oldest first; and the first of them, or NULL. */
const GPtrArray *pool_holders(const Pool *pool, const Gpu *gpu);
const Lease *pool_holder(const Pool *pool, const Gpu *gpu);

bool pool_keeps(const Pool *pool, const Gpu *gpu);
bool pool_drains(const Pool *pool, const Gpu *gpu);

/* Whether it has neither failed nor been drained. */
bool pool_in_service(const Pool *pool, const Gpu *gpu);

/* Whether it is NVIDIA's, drained and free. It cannot be reset or split while we have it open. */
bool pool_lets_go(const Pool *pool, const Gpu *gpu);
