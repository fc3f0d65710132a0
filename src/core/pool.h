/* The host's GPUs and the leases on them. A whole GPU has at most one. */
#pragma once

#include "core/inventory.h"
#include "core/lease.h"

typedef struct {
	Inventory *inventory;
	GPtrArray *leases;   /* Lease, oldest first; not owned */
	GHashTable *holders; /* Gpu to Lease */
} Pool;

/* A pool starts with no GPUs. */
Pool *pool_new(void);
void pool_free(Pool *pool);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pool, pool_free)

/* Takes the inventory. Leases stay with their cards. */
void pool_set_inventory(Pool *pool, Inventory *inventory);

void pool_add_lease(Pool *pool, Lease *lease);
void pool_remove_lease(Pool *pool, Lease *lease);

/* The lease on a GPU of the inventory, or NULL. */
const Lease *pool_holder(const Pool *pool, const Gpu *gpu);
