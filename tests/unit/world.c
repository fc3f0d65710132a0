#include "world.h"

#include "base/array.h"
#include "core/rights.h"
#include "fixtures.h"

World *world_new(Pool *pool, const char *yaml)
{
	World *world = g_new(World, 1);

	*world = (World){ pool, policy_of(yaml), .waiting = g_ptr_array_new(), .now = SECOND };
	world->queue = queue_new(pool, world->policy);
	policy_apply(world->policy, pool->inventory);
	return world;
}

void world_free(World *world)
{
	while (world->pool->leases->len > 0)
		world_end(world, world->pool->leases->pdata[0]);
	queue_free(world->queue);
	array_foreach(Request, request, world->waiting)
		request_free(request);
	g_ptr_array_unref(world->waiting);
	pool_free(world->pool);
	policy_free(world->policy);
	g_free(world);
}

bool world_ask(World *world, Request *request, GError **error)
{
	if (rights_assign_tenant(world->policy, request, error) &&
	    queue_add(world->queue, request, error)) {
		g_ptr_array_add(world->waiting, request);
		return true;
	}
	request_free(request);
	return false;
}

Lease *world_grant(World *world)
{
	g_autoptr(GPtrArray) gpus = NULL;
	Request *request = queue_next(world->queue, world->now, &gpus);

	if (!request)
		return NULL;
	array_foreach(const Gpu, gpu, gpus)
		g_assert_true(!gpu_trouble(gpu) && !gpu->drained &&
			      (request->shared || !pool_holder(world->pool, gpu)));
	Lease *lease = queue_grant(world->queue, request, gpus, (Now){ 0, world->now });

	lease->id = ++world->last_id;
	queue_add_lease(world->queue, lease);
	g_assert_true(g_ptr_array_remove_fast(world->waiting, request));
	return lease;
}

void world_end(World *world, Lease *lease)
{
	queue_remove_lease(world->queue, lease);
	lease_free(lease);
}

static bool keeps(Request *request, void *world, GError **error)
{
	return rights_assign_tenant(((World *)world)->policy, request, error);
}

static void refuse(Request *request, const GError *error, void *data)
{
	World *world = data;

	g_assert_false(error_is(error, ERROR_BUSY));
	g_assert_true(g_ptr_array_remove_fast(world->waiting, request));
	request_free(request);
	world->refused++;
}

void world_review(World *world, const char *yaml)
{
	Policy *old = yaml ? g_steal_pointer(&world->policy) : NULL;

	world->policy = world->policy ?: policy_of(yaml);
	policy_apply(world->policy, world->pool->inventory);
	queue_review(world->queue, world->policy, &(QueueReview){ keeps, refuse, world });
	g_clear_pointer(&old, policy_free);
}
