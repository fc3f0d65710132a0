/* The core with a clock and a list of leases around it, as the daemon has them. */
#pragma once

#include "core/queue.h"

typedef struct {
	Pool *pool;
	Policy *policy;
	Queue *queue;
	GPtrArray *waiting; /* Request */
	gint64 now, last_id;
	unsigned refused; /* after they had been queued */
} World;

/* Takes the pool. */
World *world_new(Pool *pool, const char *yaml);
void world_free(World *world);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(World, world_free)

/* Takes the request, and queues it. */
bool world_ask(World *world, Request *request, GError **error);

/* The next lease to be granted, or NULL. */
Lease *world_grant(World *world);
void world_end(World *world, Lease *lease);

/* After the GPUs have changed; with `yaml`, under a new policy. */
void world_review(World *world, const char *yaml);
