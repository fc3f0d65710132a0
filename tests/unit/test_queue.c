/*
 * Each case is a script of steps, and what was granted in which order:
 *
 *   USER:COUNT[,lLABEL][,tTIME][,mPATTERN][,pPATTERN]   a request; a count of 0 is all
 *   -N    lease N ends        +TIME    time passes        dN, bN    GPU N is drained, breaks
 *   ?     the last waiter's reason
 */
#include "base/array.h"
#include "base/text.h"
#include "fixtures.h"
#include "world.h"

#define LABELS                                                                               \
	"gpu-labels: [{label: all, all: true}, {label: one, all: true, max-number-gpus: 1}," \
	" {label: low, gpu-patterns: index < 2, max-number-gpus: 1}, {label: high, gpu-patterns: index > 1}]\n"
#define TENANTS(profile, second)                                                \
	LABELS "resource-profiles: [{name: p, gpu-labels: all, " profile "}]\n" \
	       "tenants: [{name: t1, users: [a, b], resource-profile: p},"      \
	       " {name: t2, users: [x, y], resource-profile: p, " second "}]\n"

static const struct story {
	const char *name;
	unsigned gpus;
	const char *policy, *script, *outcome;
} stories[] = {
	{ "all-or-nothing", 3, "", "a:1 b:3 ? -1",
	  "a0 (2 of 3 GPUs free; in use by a (lease 1)) b012" },
	{ "impossible", 2, "", "b1 a:2",
	  "(cannot lease 2 GPUs: this host has 2 GPUs (2 x Tesla M60), of which 1 cannot be used; see 'gpuward list')" },
	{ "all-in-service", 3, "", "d0 b1 a:0", "a2" },
	{ "stalled-holds-nobody-up", 2, "", "d0 a:2 ? b:1",
	  "(1 of 2 GPUs free, 1 drained until 'gpuward resume') b1" },
	{ "first-come", 1, "", "z:1 a:1 b:1 ? -1 -2",
	  "z0 (behind a, who waits for 1 GPU; 0 of 1 GPU free; in use by z (lease 1)) a0 b0" },
	{ "users-take-turns", 1, "", "a:1 a:1 a:1 b:1 b:1 -1 -2 -3 -4", "a0 b0 a0 b0 a0" },
	{ "no-turns-are-saved-up", 1, "", "a:1 -1 a:1 -2 a:1 -3 a:1 a:1 b:1 b:1 b:1 -4 -5 -6",
	  "a0 a0 a0 a0 b0 a0 b0" },
	{ "a-parked-waiter-changes-nothing-for-others", 2, "",
	  "d1 z:2 a:1 -1 a:1 -2 a:1 -3 a:1 a:1 b:1 b:1 b:1 -4 -5 -6", "a0 a0 a0 a0 b0 a0 b0" },
	{ "holds-on-a-quota-do-not-add-up", 4, TENANTS("max-gpus: 2", ""),
	  "b:1 a:2 a:2 +10m a:2 b:1 +5m", "b0 b1" },
	{ "no-more-is-held-than-caps-allow", 3, LABELS, "a:1,lhigh b:2,llow,lhigh c:1 c:1 -1",
	  "a2 c1 b02" },
	{ "tenants-before-users", 1, TENANTS("", ""), "a:1 a:1 b:1 x:1 x:1 -1 -2 -3 -4",
	  "a0 x0 b0 x0 a0" },
	{ "priority", 1, TENANTS("", "priority: 1"), "x:1 a:1 x:1 x:1 -1 -2 -3", "x0 x0 x0 a0" },
	{ "large-is-not-starved", 2, "", "a:1 b:2 a:1 a:1 -1 -2", "a0 b01 a0 a1" },
	{ "other-gpus-are-not-held", 4, LABELS, "a:1,lhigh b:2,lhigh a:1,llow", "a2 a0" },
	{ "gap-before-a-deadline", 2, "", "a:1,t1h b:2 a:1,t2h ? a:1,t1h -2 -1",
	  "a0 (behind b, who waits for 2 GPUs (--time 1h would fit in before that); 1 of 2 GPUs free; in use by a (lease 1)) a1 b01" },
	{ "gap-within-the-hold", 2, "", "a:1 b:2 a:1,t20m a:1,t10m", "a0 a1" },
	{ "a-service-does-not-idle-the-host", 2, "", "a:1 b:2 a:1 +14m ? +1m -2 a:1 -1 a:1 -3",
	  "a0 (behind b, who waits for 2 GPUs (--time 1m would fit in before that); 1 of 2 GPUs free; in use by a (lease 1)) a1 a1 b01" },
	{ "each-hold-is-longer", 2, "", "a:1 b:2 a:1 a:1 +15m -1 +29m -2", "a0 a1 b01" },
	{ "cap", 2, LABELS, "a:0,lone b:0,lone c:2,lone",
	  "a0 b1 (cannot lease 2 GPUs: this host has 2 GPUs (2 x Tesla M60), and its labels give a lease at most 1 (max-number-gpus); see 'gpuward explain')" },
	{ "union-of-caps", 4, LABELS, "a:0,llow,lhigh", "a023" },
	{ "overlapping-caps", 4, LABELS, "a:2,lone,llow,pindex>1", "a02" },
	{ "match", 4, "", "a:0,mindex>0,mindex!=2", "a13" },
	{ "prefer", 4, "", "a:2,pindex>1,pindex==3:-80 b:1,pindex==0", "a02 b1" },
	{ "tenant-quota", 4, TENANTS("max-gpus: 2", ""), "a:2 b:1 ? x:1 -1",
	  "a01 (over quota: the tenant t1 holds 2 of its 2 GPUs (max-gpus)) x2 b0" },
	{ "large-is-not-starved-within-a-quota", 4, TENANTS("max-gpus: 2", ""),
	  "a:1 b:2 a:1 ? x:1 -1 -3",
	  "a0 (behind b, who needs the rest of the quota for 2 GPUs) x1 b02 a0" },
	{ "a-service-does-not-idle-a-quota", 4, TENANTS("max-gpus: 2", ""),
	  "a:1 b:2 a:1 +15m -1 a:1 -2", "a0 a1 b01" },
	{ "user-quota", 4, TENANTS("max-gpus-per-user: 1", ""), "a:0 a:1 b:1 a:2",
	  "a0 b1 (the tenant t1 may hold at most 1 GPU for each user (max-gpus-per-user))" },
	{ "max-time", 2, TENANTS("max-time: 1h", ""), "a:1,t2h a:1 x:2 b:1,t1h",
	  "(a lease of the tenant t1 may last at most 1h (max-time)) a0 b1" },
	{ "delegated", 4, LABELS "delegate: {label: high, to: slurm}", "a:0", "a01" },
	{ "ignored", 3, "ignored-gpus: [GPU-0, index == 2]", "a:0", "a1" },
};

static gint64 duration_of(const char *text)
{
	gint64 duration = 0;

	g_assert_true(duration_parse(text, &duration, NULL));
	return duration;
}

static Request *read_request(const char *step)
{
	g_auto(GStrv) parts = g_strsplit(step, ",", -1);
	Request *request = request_by((char[]){ *step, 0 }, text_to_number(parts[0] + 2));

	for (char **part = parts + 1; *part; part++) {
		if (**part == 't')
			request->time = duration_of(*part + 1);
		else
			g_ptr_array_add(**part == 'l'	? request->labels
					: **part == 'm' ? request->matches
							: request->preferences,
					g_strdup(*part + 1));
	}
	return request;
}

static void end_lease(World *world, gint64 id)
{
	array_foreach(Lease, lease, world->pool->leases) {
		if (lease->id == id) {
			world_end(world, lease);
			return;
		}
	}
	g_assert_not_reached();
}

static void play(World *world, const char *step, Request **last, GString *outcome)
{
	g_autoptr(GError) error = NULL;
	g_autofree char *reason =
		*step == '?' ? queue_reason(world->queue, *last, world->now) : NULL;

	if (reason) {
		text_append_item(outcome, " ", "(%s)", reason);
	} else if (step[1] == ':') {
		if (!world_ask(world, *last = read_request(step), &error))
			text_append_item(outcome, " ", "(%s)", error->message);
	} else if (*step == '-') {
		end_lease(world, text_to_number(step + 1));
	} else if (*step == '+') {
		world->now += duration_of(step + 1);
	} else {
		Gpu *gpu = world->pool->inventory->gpus->pdata[text_to_number(step + 1)];

		gpu->drained = *step == 'd';
		gpu_set(&gpu->fault, *step == 'b' ? "broken" : NULL);
		world_review(world, NULL);
	}
}

static void test_story(gconstpointer data)
{
	const struct story *row = data;
	g_autoptr(World) world = world_new(pool_of(row->gpus), row->policy);
	g_auto(GStrv) steps = g_strsplit(row->script, " ", -1);
	g_autoptr(GString) outcome = g_string_new(NULL);
	Request *last = NULL;

	for (char **step = steps; *step; step++) {
		play(world, *step, &last, outcome);
		for (const Lease *lease; (lease = world_grant(world));) {
			text_append_item(outcome, " ", "%s", lease->request->user->name);
			array_foreach(const GpuRef, gpu, lease->gpus)
				g_string_append(outcome, gpu->id + strlen("GPU-"));
		}
	}
	g_assert_cmpstr(outcome->str, ==, row->outcome);
}

static void test_the_scarcer_model_is_spared(void)
{
	Pool *pool = pool_of(3);

	gpu_set(&((Gpu *)pool->inventory->gpus->pdata[0])->name, "H100");
	g_autoptr(World) world = world_new(pool, "");

	world_ask(world, request_by("a", 1), NULL);
	g_assert_cmpstr(((GpuRef *)world_grant(world)->gpus->pdata[0])->id, ==, "GPU-1");
}

/* Jobs of an hour, four times the hold, for ever; and a review before each, as a watcher causes. */
static void test_an_endless_stream_starves_nobody(void)
{
	g_autoptr(World) world = world_new(pool_of(4), "");
	bool served = false;

	for (int minute = 0; !served; minute += 5) {
		g_assert_cmpint(minute, <, 600);
		world->now = minute * G_TIME_SPAN_MINUTE + 1;
		for (unsigned i = world->pool->leases->len; i-- > 0;)
			if (((Lease *)world->pool->leases->pdata[i])->granted_at + 60 <= minute)
				world_end(world, world->pool->leases->pdata[i]);
		if (minute % 15 == 0)
			world_ask(world, request_by(minute % 2 ? "a" : "b", 1), NULL);
		if (minute == 60)
			world_ask(world, request_by("z", 4), NULL);
		world_review(world, NULL);
		for (Lease *lease; (lease = world_grant(world)); lease->granted_at = minute)
			served |= lease->gpus->len == 4;
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	ADD_ROWS("/story", stories, test_story)
	g_test_add_func("/scarce", test_the_scarcer_model_is_spared);
	g_test_add_func("/endless", test_an_endless_stream_starves_nobody);
	return g_test_run();
}
