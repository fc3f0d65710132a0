/*
 * Prints the median microseconds of a decision, with a tenth of the full load and with all of it:
 * 10,000 waiters, 64 GPUs and 1,000 tenants. A decision is all that follows from one lease's end:
 * the grants, and a new waiter for each.
 */
#include <stdio.h>
#include <time.h>

#include "core/queue.h"

enum { ROUNDS = 20, DECISIONS = 500, USERS_PER_TENANT = 4 };

typedef struct {
	Pool *pool;
	Policy *policy;
	Queue *queue;
	GRand *random;
	int tenants;
	gint64 last_id, now;
	GArray *times;
} World;

static Policy *make_policy(int tenants)
{
	g_autoptr(GString) yaml = g_string_new(
		"gpu-labels: [{label: all, all: true}, {label: near, gpu-patterns: numa == 0}]\n"
		"resource-profiles: [{name: usual, gpu-labels: [all, near], max-gpus: 8}]\ntenants:\n");

	for (int i = 0; i < tenants; i++)
		g_string_append_printf(yaml, "- {name: t%d, resource-profile: usual}\n", i);
	return policy_parse("bench", yaml->str, yaml->len, "host", NULL);
}

static void add_waiter(World *world)
{
	g_autofree char *user =
		g_strdup_printf("u%d", g_rand_int_range(world->random, 0, USERS_PER_TENANT));
	Request *request = request_new();

	request->tenant =
		g_strdup_printf("t%d", g_rand_int_range(world->random, 0, world->tenants));
	request->user = person_new(1, user);
	request->asker = person_new(1, user);
	request->count = g_rand_int_range(world->random, 1, 4);
	request->time = g_rand_int_range(world->random, 0, 8) * G_TIME_SPAN_HOUR;
	g_ptr_array_add(request->labels, g_strdup(g_rand_boolean(world->random) ? "all" : "near"));
	if (!queue_add(world->queue, request, NULL))
		g_error("the benchmark's request is refused");
}

static void serve(World *world)
{
	GPtrArray *gpus = NULL;

	for (Request *request; (request = queue_next(world->queue, world->now, &gpus));) {
		Lease *lease = queue_grant(world->queue, request, gpus, (Now){ 0, world->now });

		lease->id = ++world->last_id;
		queue_add_lease(world->queue, lease);
		g_ptr_array_unref(gpus);
		add_waiter(world);
	}
}

static World make_world(int waiters, int gpus, int tenants)
{
	World world = { pool_new(), make_policy(tenants), .random = g_rand_new_with_seed(1),
			.tenants = tenants, .times = g_array_new(FALSE, FALSE, sizeof(double)) };
	Inventory *inventory = inventory_new();

	for (int i = 0; i < gpus; i++) {
		g_autofree char *address = g_strdup_printf("0000:%02x:00.0", i);
		Gpu *gpu = gpu_new(address);

		gpu->numa = i % 2;
		inventory_add(inventory, gpu);
	}
	policy_apply(world.policy, inventory);
	pool_set_inventory(world.pool, inventory);
	world.queue = queue_new(world.pool, world.policy);
	for (int i = 0; i < waiters; i++)
		add_waiter(&world);
	serve(&world);
	return world;
}

static double microseconds(void)
{
	struct timespec now = { 0 };

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

/* The mean of a round, so that rare long decisions count. */
static void time_round(World *world)
{
	const double start = microseconds();

	for (int i = 0; i < DECISIONS; i++) {
		const GPtrArray *leases = world->pool->leases;
		g_autoptr(Lease) lease =
			leases->pdata[g_rand_int_range(world->random, 0, (int)leases->len)];

		world->now += SECOND;
		queue_remove_lease(world->queue, lease);
		serve(world);
	}
	g_array_append_vals(world->times, &(double){ (microseconds() - start) / DECISIONS }, 1);
}

static int compare(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

int main(void)
{
	World worlds[] = { make_world(1000, 6, 100), make_world(10000, 64, 1000) };

	for (int round = 0; round < 2 * ROUNDS; round++)
		time_round(&worlds[round % 2]);
	for (size_t i = 0; i < G_N_ELEMENTS(worlds); i++) {
		g_array_sort(worlds[i].times, compare);
		printf("%f\n", g_array_index(worlds[i].times, double, ROUNDS / 2));
	}
	return 0;
}
