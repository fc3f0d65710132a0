#include "core/pool.h"

#include "base/array.h"

Pool *pool_new(void)
{
	Pool *pool = g_new(Pool, 1);

	*pool = (Pool){
		.inventory = inventory_new(),
		.leases = g_ptr_array_new(),
		.kept = g_ptr_array_new(),
		.holders =
			g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref),
	};
	return pool;
}

void pool_free(Pool *pool)
{
	inventory_free(pool->inventory);
	g_ptr_array_unref(pool->leases);
	g_ptr_array_unref(pool->kept);
	g_hash_table_unref(pool->holders);
	g_free(pool);
}

static void add_holder(Pool *pool, Lease *lease)
{
	array_foreach(Gpu, gpu, pool->inventory->gpus)
		if (lease_covers(lease, gpu))
			g_ptr_array_add(g_hash_table_lookup(pool->holders, gpu), lease);
}

void pool_set_inventory(Pool *pool, Inventory *inventory)
{
	g_hash_table_remove_all(pool->holders);
	inventory_free(pool->inventory);
	pool->inventory = inventory;
	array_foreach(Gpu, gpu, inventory->gpus)
		g_hash_table_insert(pool->holders, gpu, g_ptr_array_new());
	array_foreach(Lease, lease, pool->leases)
		add_holder(pool, lease);
}

void pool_add_lease(Pool *pool, Lease *lease)
{
	g_ptr_array_add(pool->leases, lease);
	add_holder(pool, lease);
}

void pool_remove_lease(Pool *pool, Lease *lease)
{
	g_ptr_array_remove(pool->leases, lease);
	array_foreach(Gpu, gpu, pool->inventory->gpus)
		g_ptr_array_remove(g_hash_table_lookup(pool->holders, gpu), lease);
}

const GPtrArray *pool_holders(const Pool *pool, const Gpu *gpu)
{
	return g_hash_table_lookup(pool->holders, gpu);
}

const Lease *pool_holder(const Pool *pool, const Gpu *gpu)
{
	const GPtrArray *leases = pool_holders(pool, gpu);

	return leases->len > 0 ? leases->pdata[0] : NULL;
}

bool pool_keeps(const Pool *pool, const Gpu *gpu)
{
	array_foreach(const GpuRef, kept, pool->kept)
		if (gpu_ref_overlaps(kept, gpu))
			return true;
	return false;
}

bool pool_drains(const Pool *pool, const Gpu *gpu)
{
	return gpu->drained && !pool->drains_lifted;
}

bool pool_in_service(const Pool *pool, const Gpu *gpu)
{
	return !gpu_trouble(gpu) && !pool_drains(pool, gpu);
}

bool pool_lets_go(const Pool *pool, const Gpu *gpu)
{
	return gpu_is_from(gpu, VENDOR_NVIDIA) && gpu->drained && !pool_holder(pool, gpu);
}
