/* Leases that take the place of others. */
#include "base/array.h"
#include "core/succession.h"
#include "fixtures.h"
#include "world.h"

static Lease *hold(World *world, const char *user, unsigned count, gint64 time)
{
	Request *request = request_by(user, count);

	request->time = time;
	g_assert_true(world_ask(world, request, NULL));
	return world_grant(world);
}

/* Each of `counts` is a digit; after "m" it wants only the first GPU. */
static char *plan(World *world, Lease *old, const char *counts, gint64 *deadline)
{
	g_autoptr(GPtrArray) requests = array_new(request_free), olds = g_ptr_array_new();
	g_autoptr(GError) error = NULL;
	const Request *culprit = NULL;
	const unsigned before = world->pool->leases->len;

	g_ptr_array_add(olds, old);
	for (const char *at = counts; *at; at++) {
		if (*at == 'm')
			g_ptr_array_add(
				((Request *)requests->pdata[requests->len - 1])->alternatives,
				g_strdup("index == 0"));
		else
			g_ptr_array_add(requests, request_by("a", *at - '0'));
	}
	g_autoptr(GPtrArray) leases =
		succession_plan(world->queue, olds, NULL, requests,
				(Now){ .monotonic = world->now }, &culprit, &error);

	g_assert_cmpuint(world->pool->leases->len, ==, before);
	if (!leases)
		return g_strdup(error->message);
	GString *outcome = g_string_new(NULL);

	array_foreach(const Lease, lease, leases) {
		*deadline = lease->deadline;
		array_foreach(const GpuRef, gpu, lease->gpus)
			g_string_append(outcome, gpu->id + strlen("GPU-"));
		g_string_append_c(outcome, ' ');
	}
	return g_strchomp(g_string_free(outcome, FALSE));
}

static const struct story {
	const char *name;
	unsigned waiter; /* for so many GPUs */
	const char *counts, *outcome;
} stories[] = {
	{ "grows-into-free-gpus", 0, "3", "023" },
	{ "the-choosiest-goes-first", 0, "21m", "0 23" },
	{ "all-or-none", 0, "22",
	  "too few GPUs are free: 1 of 4 GPUs free; in use by another of these containers and b (lease 2)" },
	{ "keeps-its-own-from-a-waiter", 4, "1", "0" },
	{ "takes-nothing-from-a-waiter", 4, "2",
	  "too few GPUs are free: the free ones are held back for others who wait" },
};

static void test_story(gconstpointer data)
{
	const struct story *row = data;
	g_autoptr(World) world = world_new(pool_of(4), "");
	Lease *old = hold(world, "a", 1, G_TIME_SPAN_HOUR);
	gint64 deadline = 0;

	hold(world, "b", 1, 0);
	g_assert_true(!row->waiter || !hold(world, "c", row->waiter, 0));
	g_autofree char *outcome = plan(world, old, row->counts, &deadline);

	g_assert_cmpstr(outcome, ==, row->outcome);
	if (deadline)
		g_assert_cmpint(deadline, ==, row->waiter ? old->deadline : FOREVER);
}

static char *plan_task(World *world, bool running)
{
	g_autoptr(GPtrArray) requests = array_new(request_free), none = g_ptr_array_new();
	g_autoptr(json_t) packed = json_pack("{s:[s]}", "gpus", "GPU-0");
	g_autoptr(GError) error = NULL;
	Request *request = request_by("a", 1);
	const Request *culprit = NULL;

	request->holder = HOLDER_SLURM;
	request->assignment = assignment_unpack(packed);
	request->assignment->running = running;
	g_ptr_array_add(requests, request);
	g_autoptr(GPtrArray) leases =
		succession_plan(world->queue, none, NULL, requests,
				(Now){ .monotonic = world->now }, &culprit, &error);

	return g_strdup(leases ? "granted" : error->message);
}

static void test_only_a_running_task_passes_a_drain(void)
{
	g_autoptr(World) world = world_new(pool_of(1), "");
	Gpu *gpu = world->pool->inventory->gpus->pdata[0];
	Lease *other = hold(world, "b", 1, 0);

	gpu->drained = true;
	g_autofree char *taken = plan_task(world, true);

	world_end(world, other);
	g_autofree char *running = plan_task(world, true), *waiting = plan_task(world, false);

	g_assert_cmpstr(taken, ==, "too few GPUs are free: 0 of 1 GPU free; in use by b (lease 1)");
	g_assert_cmpstr(running, ==, "granted");
	g_assert_cmpstr(waiting, ==,
			"too few GPUs are free: 0 of 1 GPU free, 1 drained until 'gpuward resume'");
}

static const struct need {
	const char *name;
	unsigned wanted;
	bool first_is_drained;
	const char *needed; /* of the first three GPUs' leases */
} needs[] = {
	{ "the-earliest", 1, false, "0" },
	{ "as-many-as-it-takes", 2, false, "01" },
	{ "none-in-vain", 4, false, "" },
	{ "none-on-a-drained-gpu", 1, true, "1" },
};

static void test_need(gconstpointer data)
{
	const struct need *row = data;
	g_autoptr(World) world = world_new(pool_of(4), "");
	g_autoptr(GPtrArray) old = g_ptr_array_new();
	g_autoptr(GString) needed = g_string_new(NULL);

	while (old->len < 3)
		g_ptr_array_add(old, hold(world, "a", 1, 0));
	hold(world, "b", 1, 0);
	((Gpu *)world->pool->inventory->gpus->pdata[0])->drained = row->first_is_drained;
	g_assert_null(hold(world, "c", row->wanted, 0));
	for (unsigned behind = 0; behind < 20; behind++)
		g_assert_null(hold(world, "c", MIN(row->wanted + 1, 4), 0));
	succession_keep_needed(world->queue, old);
	array_foreach(const Lease, lease, old)
		g_string_append(needed, ((GpuRef *)lease->gpus->pdata[0])->id + strlen("GPU-"));
	g_assert_cmpstr(needed->str, ==, row->needed);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	json_init();
	ADD_ROWS("/succession", stories, test_story)
	ADD_ROWS("/succession/need", needs, test_need)
	g_test_add_func("/succession/drain", test_only_a_running_task_passes_a_drain);
	return g_test_run();
}
