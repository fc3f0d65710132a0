/*
 * Each case is a script of steps, and what was granted in which order:
 *
 *   USER:COUNT[,lLABEL][,tTIME][,mPATTERN][,pPATTERN]   a request; a count of 0 is all
 *     [,sSIZE]...[,cPERCENT]   a share; "s" alone has the usual size, and "sany" no cap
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

#define SHARED(keys) "sharing: [{label: all, " keys "}]\n"
#define SLICES SHARED("mode: time-slice")
#define MPS(keys) LABELS SHARED("mode: mps") "mps: {" keys "}"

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

	{ "shares-are-packed", 3, LABELS SLICES, "a:1,s10G b:1,s10G c:1,s5G d:1,s1G z:1",
	  "a0 b1 c0 d1 z2" },
	{ "a-card-is-whole-or-shared", 1, LABELS SLICES, "a:1,s1G b:1 ? -1 c:1,s1G ? -2",
	  "a0 (0 of 1 GPU free; in use by a (lease 1)) b0 (0 of 1 GPU with room (GPU 0: it is leased whole); in use by b (lease 2)) c0" },
	{ "the-reserve-is-kept", 1, LABELS SLICES, "a:1,s8G b:1,s7808M c:1,s1M ?",
	  "a0 b0 (0 of 1 GPU with room (GPU 0: too much of its memory is reserved); in use by a (lease 1) and b (lease 2))" },
	{ "too-large-a-share", 1, MPS(""), "a:1,s16G",
	  "(cannot lease 16.0 GiB of 1 GPU: this host has 1 GPU (1 x Tesla M60), and GPU 0 will not do: a share of it can have at most 15904 MiB; see 'gpuward explain')" },
	{ "no-sharing", 1, "", "a:1,s",
	  "(cannot lease a share of 1 GPU: this host has 1 GPU (1 x Tesla M60), and GPU 0 will not do: the policy's 'sharing' does not name it, so it is leased whole; see 'gpuward explain')" },
	{ "usual-shares-fill-a-card", 1, LABELS SHARED("max-leases: 3"),
	  "a:1,s b:1,s c:1,s d:1,s1M", "a0 b0 c0" },
	{ "a-count-means-distinct-gpus", 2, LABELS SLICES, "a:2,s1G b:0,s1G", "a01 b01" },
	{ "each-size-finds-its-card", 3, LABELS SLICES,
	  "a:1,s10G b:3,s1G,s5G,s10G c:3,s10G,s1G,s5G", "a0 b012 c102" },
	{ "uncapped-with-its-like", 2, LABELS SLICES, "a:1,sany b:1,s1G c:1,sany d:2,s1G,sany",
	  "a0 b1 c0 d10" },
	{ "shares-cannot-starve-a-whole-lease", 1, LABELS SLICES, "a:1,s1G b:1 c:1,s1G -1 -2",
	  "a0 b0 c0" },
	{ "nor-a-large-share", 1, LABELS SLICES, "a:1,s6G b:1,s12G c:1,s1G -1", "a0 b0 c0" },
	{ "only-one-card-is-emptied", 2, LABELS SLICES, "a:1,s12G a:1,s12G b:1 c:1,s1G",
	  "a0 a1 c1" },
	{ "a-shared-service-does-not-idle-its-card", 1, LABELS SLICES,
	  "a:1,s1G b:1 c:1,s1G d:1,s1G,t5m +15m", "a0 d0 c0" },
	{ "modes-are-not-mixed", 4,
	  LABELS "sharing: [{label: high, mode: time-slice}, {label: all, mode: mps}]",
	  "a:0,s1G b:3,s1G",
	  "a01 (cannot lease 1.0 GiB each of 3 GPUs: this host has 4 GPUs (4 x Tesla M60), of which one lease can share only 2, given their sizes and MPS daemons; see 'gpuward explain')" },
	{ "servers-overlap", 2, MPS(""), "a:1,s1G b:1,s1G a:2,s1G", "a0 b0 a01" },
	{ "one-server-for-a-card", 2, MPS("set-compute-mode: true"),
	  "a:1,s1G b:1,s1G a:1,s1G c:1,s1G ? -2",
	  "a0 b1 a0 (0 of 2 GPUs with room (GPU 0: its one MPS server is for another user or set of GPUs); in use by a (lease 1), a (lease 3) and b (lease 2)) c1" },
	{ "one-server-for-a-set", 4, MPS("set-compute-mode: true, multi-user: true"),
	  "a:2,s1G b:1,s1G c:2,s1G d:1,s1G", "a01 b2 c01 d2" },
	{ "one-user-at-a-foreign-daemon", 2, MPS("daemons: {pipe-directory: /p}"),
	  "a:1,s12G a:1,s12G b:1,s1G -1 -2", "a0 a1 b0" },
	{ "nor-does-that-user-starve-the-next", 2, MPS("daemons: {pipe-directory: /p}"),
	  "a:1,s1G b:1,s1G a:1,s1G -1 -2", "a0 b0 a0" },
	{ "a-foreign-daemon-for-each", 2,
	  MPS("daemons: [{pipe-directory: /p, gpus: GPU-0, user: b}, {pipe-directory: /q}]"),
	  "a:1,s1G b:1,s1G", "a1 b0" },
	{ "a-share-counts-as-its-memory", 2, TENANTS("max-gpus: 1", "") SLICES,
	  "a:2,s4G b:1,s4G b:1,s8G ? -2",
	  "a01 b0 (over quota: the tenant t1 holds 0.75 of its 1 GPU (max-gpus)) b0" },
	{ "no-cap-counts-as-all", 2, TENANTS("max-gpus: 1", "") SLICES, "a:1,sany b:1,s1M", "a0" },
	{ "max-memory", 1, TENANTS("max-memory: 1G", "") SLICES, "a:1,s2G a:1,sany a:1,s",
	  "(a lease of the tenant t1 may have at most 1.0 GiB of a GPU (max-memory)) (a lease of the tenant t1 may have at most 1.0 GiB of a GPU (max-memory)) a0" },
	{ "max-memory-of-a-whole-gpu", 1, TENANTS("max-memory: 1G", "") SLICES, "a:1",
	  "(cannot lease 1 GPU: the tenant t1 has 1 GPU (1 x Tesla M60), and GPU 0 will not do: all of it is past the tenant's max-memory; ask for a share with --memory; see 'gpuward explain')" },
	{ "max-compute", 1, TENANTS("max-compute: 30", "") SLICES, "a:1,c31 a:1,c30",
	  "(a lease of the tenant t1 may have at most 30% of a GPU (max-compute); ask for a share with --compute) a0" },
};

static gint64 duration_of(const char *text)
{
	gint64 duration = 0;

	g_assert_true(duration_parse(text, &duration, NULL));
	return duration;
}

static void add_size(Request *request, const char *text)
{
	gint64 size = MEMORY_ANY;

	g_assert_true(!*text || g_str_equal(text, "any") || size_parse(text, &size, NULL));
	if (*text)
		g_array_append_val(request->memory, size);
}

static Request *read_request(const char *step)
{
	g_auto(GStrv) parts = g_strsplit(step, ",", -1);
	Request *request = request_by((char[]){ *step, 0 }, text_to_number(parts[0] + 2));

	for (char **part = parts + 1; *part; part++) {
		request->shared |= **part == 's' || **part == 'c';
		if (**part == 't')
			request->time = duration_of(*part + 1);
		else if (**part == 's')
			add_size(request, *part + 1);
		else if (**part == 'c')
			request->compute = text_to_number(*part + 1);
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
		text_set(&gpu->fault, *step == 'b' ? "broken" : NULL);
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

	text_set(&((Gpu *)pool->inventory->gpus->pdata[0])->name, "H100");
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
