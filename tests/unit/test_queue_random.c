/* Random requests, releases, faults and reloads, against rules that are written out here anew. */
#include "base/array.h"
#include "base/text.h"
#include "fixtures.h"
#include "world.h"

enum { GPUS = 12, TENANTS = 3, USERS = 9, STEPS = 100000, MAX_WAITING = 40, SETTLE_EVERY = 2000 };

/* User N is in tenant N % TENANTS. The label "low" is the first half of the GPUs. */
typedef struct {
	unsigned cap, max_gpus[TENANTS], per_user[TENANTS], hours[TENANTS];
	bool only_low[TENANTS];
} Rules;

static char *make_rules(Rules *rules, GRand *random)
{
	GString *yaml = g_string_new("resource-profiles:\n");

	rules->cap = g_rand_int_range(random, 1, 5);
	for (int t = 0; t < TENANTS; t++) {
		rules->max_gpus[t] = g_rand_int_range(random, 1, GPUS + 1);
		rules->per_user[t] = g_rand_int_range(random, 1, GPUS + 1);
		rules->hours[t] = g_rand_int_range(random, 0, 4);
		rules->only_low[t] = g_rand_int_range(random, 0, 3) == 0;
		g_string_append_printf(
			yaml,
			"- {name: p%d, gpu-labels: [%slow], max-gpus: %u, max-gpus-per-user: %u", t,
			rules->only_low[t] ? "" : "all, ", rules->max_gpus[t], rules->per_user[t]);
		g_string_append_printf(yaml, rules->hours[t] ? ", max-time: %uh}\n" : "}\n",
				       rules->hours[t]);
	}
	g_string_append_printf(
		yaml,
		"gpu-labels: [{label: all, all: true},"
		" {label: low, gpu-patterns: index < %d, max-number-gpus: %u}]\ntenants:\n",
		GPUS / 2, rules->cap);
	for (int t = 0; t < TENANTS; t++)
		g_string_append_printf(
			yaml,
			"- {name: t%d, users: ['%d', '%d', '%d'], resource-profile: p%d, priority: %d}\n",
			t, t, t + TENANTS, t + 2 * TENANTS, t, g_rand_int_range(random, 0, 2));
	return g_string_free(yaml, FALSE);
}

static int user_of(const Request *request)
{
	return (int)text_to_number(request->user->name);
}

static bool wants_low(const Rules *rules, const Request *request)
{
	return request->labels->len > 0 || rules->only_low[user_of(request) % TENANTS];
}

static bool can_be_met(const World *world, const Rules *rules, const Request *request)
{
	const int t = user_of(request) % TENANTS;
	const bool low = wants_low(rules, request);
	unsigned most = 0;

	array_foreach(const Gpu, gpu, world->pool->inventory->gpus)
		most += !gpu->fault && (!low || gpu->index < GPUS / 2);
	most = MIN(MIN(most, low ? rules->cap : GPUS), MIN(rules->max_gpus[t], rules->per_user[t]));
	return MAX(request->count, 1) <= most &&
	       (!rules->hours[t] || request->time <= rules->hours[t] * G_TIME_SPAN_HOUR);
}

static void check_grant(const World *world, const Rules *rules, const Lease *granted)
{
	const Request *request = granted->request;
	const int t = user_of(request) % TENANTS;
	unsigned by_tenant = 0, by_user = 0, taken = 0;

	array_foreach(const Lease, lease, world->pool->leases) {
		by_tenant += user_of(lease->request) % TENANTS == t ? lease->gpus->len : 0;
		by_user += user_of(lease->request) == user_of(request) ? lease->gpus->len : 0;
		array_foreach(const GpuRef, gpu, lease->gpus) {
			const gint64 index = text_to_number(gpu->id + strlen("GPU-"));

			g_assert_false(taken >> index & 1);
			g_assert_true(lease != granted || !wants_low(rules, request) ||
				      index < GPUS / 2);
			taken |= 1U << index;
		}
	}
	g_assert_true(granted->gpus->len == request->count ||
		      (!request->count && granted->gpus->len));
	g_assert_true(!wants_low(rules, request) || granted->gpus->len <= rules->cap);
	g_assert_cmpuint(by_tenant, <=, rules->max_gpus[t]);
	g_assert_cmpuint(by_user, <=, rules->per_user[t]);
	if (rules->hours[t])
		g_assert_cmpint(granted->deadline, <=,
				world->now + rules->hours[t] * G_TIME_SPAN_HOUR);
}

static unsigned serve(World *world, const Rules *rules)
{
	unsigned count = 0;

	for (const Lease *lease; (lease = world_grant(world)); count++)
		check_grant(world, rules, lease);
	return count;
}

static void ask(World *world, const Rules *rules, GRand *random)
{
	g_autofree char *user = g_strdup_printf("%d", g_rand_int_range(random, 0, USERS));
	Request *request = request_by(user, g_rand_int_range(random, 0, 7));

	request->time = g_rand_int_range(random, 0, 12) * (10 * G_TIME_SPAN_MINUTE);
	if (g_rand_boolean(random))
		g_ptr_array_add(request->labels, g_strdup("low"));
	const bool possible = can_be_met(world, rules, request);

	g_assert_cmpint(world_ask(world, request, NULL), ==, possible);
}

/* Exactly those that can no longer be met are refused. */
static void change(World *world, Rules *rules, GRand *random)
{
	g_autofree char *yaml = g_rand_boolean(random) ? make_rules(rules, random) : NULL;
	Gpu *gpu = world->pool->inventory->gpus->pdata[g_rand_int_range(random, 0, GPUS)];
	const int fate = g_rand_int_range(random, 0, 6);
	unsigned still_possible = 0;

	gpu_set(&gpu->fault, fate == 0 ? "broken" : NULL);
	gpu->drained = fate == 1;
	array_foreach(const Request, request, world->waiting)
		still_possible += can_be_met(world, rules, request);
	world_review(world, yaml);
	g_assert_cmpuint(world->waiting->len, ==, still_possible);
}

/* With drains lifted and leases ending, everyone who still waits is served. */
static unsigned settle(World *world, const Rules *rules)
{
	unsigned count = 0;

	array_foreach(Gpu, gpu, world->pool->inventory->gpus)
		gpu->drained = false;
	world_review(world, NULL);
	for (count += serve(world, rules); world->pool->leases->len > 0;
	     count += serve(world, rules))
		world_end(world, world->pool->leases->pdata[0]);
	g_assert_cmpuint(queue_length(world->queue), ==, 0);
	return count;
}

static void test_random_life(void)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(text_to_number(g_getenv("SEED") ?: "1"));
	Rules rules;
	g_autofree char *yaml = make_rules(&rules, random);
	g_autoptr(World) world = world_new(pool_of(GPUS), yaml);
	unsigned granted = 0;

	for (int step = 1; step <= STEPS; step++) {
		const int dice = g_rand_int_range(random, 0, 100);
		const GPtrArray *leases = world->pool->leases;

		world->now += g_rand_int_range(random, 0, 300) * SECOND;
		if (dice < 2)
			change(world, &rules, random);
		else if (dice < 65 && world->waiting->len < MAX_WAITING)
			ask(world, &rules, random);
		else if (leases->len > 0)
			world_end(world,
				  leases->pdata[g_rand_int_range(random, 0, (int)leases->len)]);
		granted += step % SETTLE_EVERY ? serve(world, &rules) : settle(world, &rules);
	}
	g_test_message("%u granted, %u refused after a change", granted, world->refused);
	g_assert_cmpuint(granted, >, STEPS / 10);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/random", test_random_life);
	return g_test_run();
}
