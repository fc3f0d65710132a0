/* Random requests, releases, faults and reloads, against rules that are written out here anew. */
#include "base/array.h"
#include "base/text.h"
#include "fixtures.h"
#include "world.h"

enum { GPUS = 12, TENANTS = 3, USERS = 9, STEPS = 100000, MAX_WAITING = 40, SETTLE_EVERY = 2000 };

/* In MiB: a card, what shares can have of it, and what each MPS share costs besides. */
enum { CARD = 16384, USABLE = 16000, SERVER = 96 };

/*
 * User N is in tenant N % TENANTS. The label "low" is the first half of the GPUs, which are shared
 * through MPS. The others are shared by time slices.
 */
typedef struct {
	unsigned cap, max_gpus[TENANTS], per_user[TENANTS], hours[TENANTS];
	bool only_low[TENANTS];
	unsigned max_leases;
	bool one_server, multi_user;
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
	rules->max_leases = g_rand_int_range(random, 1, 6);
	rules->one_server = g_rand_boolean(random);
	rules->multi_user = g_rand_boolean(random);
	g_string_append_printf(
		yaml,
		"sharing: [{label: low, max-leases: %u}, {label: all, mode: time-slice, max-leases: %u}]\n"
		"mps: {set-compute-mode: %s, multi-user: %s}\n",
		rules->max_leases, rules->max_leases, rules->one_server ? "yes" : "no",
		rules->multi_user ? "yes" : "no");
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

static gint64 size_at(const Request *request, unsigned slot)
{
	return g_array_index(request->memory, gint64, MIN(slot, request->memory->len - 1));
}

/* In MiB of a card. */
static unsigned weight_of(const Request *request, unsigned count)
{
	unsigned weight = 0;

	for (unsigned slot = 0; slot < count; slot++)
		weight += request->shared ? MIN(size_at(request, slot) / MEBIBYTE, CARD) : CARD;
	return weight;
}

static bool can_be_met(const World *world, const Rules *rules, const Request *request)
{
	const int t = user_of(request) % TENANTS;
	const unsigned count = MAX(request->count, 1);
	unsigned low = 0, high = 0;

	array_foreach(const Gpu, gpu, world->pool->inventory->gpus)
		*(gpu->index < GPUS / 2 ? &low : &high) += !gpu->fault;
	const unsigned most = wants_low(rules, request) ? MIN(low, rules->cap)
			      : request->shared		? MAX(low, high)
							: low + high;

	return count <= most &&
	       weight_of(request, count) <= CARD * MIN(rules->max_gpus[t], rules->per_user[t]) &&
	       (!rules->hours[t] || request->time <= rules->hours[t] * G_TIME_SPAN_HOUR);
}

static gint64 index_at(const Lease *lease, unsigned slot)
{
	return text_to_number(((GpuRef *)lease->gpus->pdata[slot])->id + strlen("GPU-"));
}

/* The lease is the last on one of its GPUs. */
static void check_neighbours(const World *world, const Rules *rules, const Lease *granted,
			     unsigned own)
{
	const Request *request = granted->request;
	const gint64 index = index_at(granted, own);
	gint64 reserved = 0;
	unsigned leases = 0;

	array_foreach(const Lease, lease, world->pool->leases) {
		for (unsigned slot = 0; slot < lease->gpus->len; slot++) {
			if (index_at(lease, slot) != index)
				continue;
			leases++;
			if (!request->shared)
				continue;
			g_assert_true(lease->request->shared);
			const gint64 size = size_at(lease->request, slot);

			g_assert_cmpint(lease->shares[slot].memory, ==, size);
			g_assert_cmpint(size == MEMORY_ANY, ==,
					size_at(request, own) == MEMORY_ANY);
			reserved += size == MEMORY_ANY
					    ? 0
					    : size / MEBIBYTE + (lease->seat ? SERVER : 0);
			g_assert_cmpint(lease->seat != NULL, ==, index < GPUS / 2);
			if (lease->seat && (rules->one_server || lease->seat->exclusive))
				g_assert_cmpstr(lease->seat->name, ==, granted->seat->name);
			if (lease->seat && !rules->multi_user &&
			    user_of(lease->request) != user_of(request))
				g_assert_cmpstr(lease->seat->name, !=, granted->seat->name);
		}
	}
	g_assert_cmpuint(leases, <=, request->shared ? rules->max_leases : 1);
	g_assert_cmpint(reserved, <=, USABLE);
}

static void check_grant(const World *world, const Rules *rules, const Lease *granted)
{
	const Request *request = granted->request;
	const int t = user_of(request) % TENANTS;
	unsigned by_tenant = 0, by_user = 0, taken = 0;

	array_foreach(const Lease, lease, world->pool->leases) {
		const unsigned weight = weight_of(lease->request, lease->gpus->len);

		by_tenant += user_of(lease->request) % TENANTS == t ? weight : 0;
		by_user += user_of(lease->request) == user_of(request) ? weight : 0;
	}
	for (unsigned slot = 0; slot < granted->gpus->len; slot++) {
		g_assert_false(taken >> index_at(granted, slot) & 1);
		g_assert_true(!wants_low(rules, request) || index_at(granted, slot) < GPUS / 2);
		taken |= 1U << index_at(granted, slot);
		check_neighbours(world, rules, granted, slot);
	}
	g_assert_true(granted->gpus->len == request->count ||
		      (!request->count && granted->gpus->len));
	g_assert_true(!wants_low(rules, request) || granted->gpus->len <= rules->cap);
	g_assert_cmpuint(by_tenant, <=, (guint64)CARD * rules->max_gpus[t]);
	g_assert_cmpuint(by_user, <=, (guint64)CARD * rules->per_user[t]);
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
	request->shared = g_rand_boolean(random);
	for (unsigned sizes = g_rand_boolean(random) ? MAX(request->count, 1) : 1;
	     request->shared && sizes > 0; sizes--) {
		const gint64 size =
			g_rand_int_range(random, 0, 16) * (1024 * MEBIBYTE) ?: MEMORY_ANY;

		g_array_append_val(request->memory, size);
	}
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

	text_set(&gpu->fault, fate == 0 ? "broken" : NULL);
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
