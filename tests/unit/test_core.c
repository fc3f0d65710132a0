#include "base/array.h"
#include "core/grant.h"
#include "core/placement.h"
#include "core/queue.h"
#include "fixtures.h"

static Gpu *gpu_at(const Pool *pool, unsigned index)
{
	return pool->inventory->gpus->pdata[index];
}

static char *join_ids(const GPtrArray *gpus)
{
	GString *ids = g_string_new(NULL);

	array_foreach(const Gpu, gpu, gpus)
		g_string_append_printf(ids, "%s%s", ids->len ? " " : "", gpu->id);
	return g_string_free(ids, FALSE);
}

static Lease *lease_one(Pool *pool, unsigned index, const char *user)
{
	g_autoptr(GPtrArray) gpus = g_ptr_array_new();

	g_ptr_array_add(gpus, gpu_at(pool, index));
	Lease *lease = lease_on(index + 1, user, gpus);

	pool_add_lease(pool, lease);
	return lease;
}

/* A letter for each GPU: free, leased, broken or drained. */
static const struct decision {
	const char *name, *host;
	unsigned ahead, count;
	const char *outcome;
} decisions[] = {
	{ "first-free", "LFLFF", 0, 2, "GPU-1 GPU-3" },
	{ "all", "FF", 0, REQUEST_ALL, "GPU-0 GPU-1" },
	{ "all-that-work", "FBF", 0, REQUEST_ALL, "GPU-0 GPU-2" },
	{ "all-or-nothing", "LFL", 0, 2,
	  "busy: 1 of 3 GPUs free; in use by alice (lease 1) and alice (lease 3)" },
	{ "all-waits-for-all", "FL", 0, REQUEST_ALL,
	  "busy: 1 of 2 GPUs free; in use by alice (lease 2)" },
	{ "many-holders", "LLLLL", 0, 1,
	  "busy: 0 of 5 GPUs free; in use by alice (lease 1), alice (lease 2), alice (lease 3)"
	  " and 2 more" },
	{ "nobody-passes", "FL", 1, 1,
	  "busy: behind bob, who waits for all GPUs; 1 of 2 GPUs free; in use by alice (lease 2)" },
	{ "far-behind", "L", 3, 1,
	  "busy: behind bob, who waits for all GPUs, and 2 more; 0 of 1 GPU free;"
	  " in use by alice (lease 1)" },
	{ "too-many-even-behind-others", "LF", 1, 3,
	  "impossible: cannot lease 3 GPUs: this host has 2 GPUs (2 x Tesla M60);"
	  " see 'gpuward list'" },
	{ "too-many-broken", "FB", 0, 2,
	  "impossible: cannot lease 2 GPUs: this host has 2 GPUs (2 x Tesla M60), of which 1"
	  " cannot be used; see 'gpuward list'" },
	{ "all-in-service", "DF", 0, REQUEST_ALL, "GPU-1" },
	{ "waits-for-a-drained-one", "DF", 0, 2,
	  "busy: 1 of 2 GPUs free, 1 drained until 'gpuward resume'" },
	{ "all-of-none", "", 0, REQUEST_ALL,
	  "impossible: cannot lease all GPUs: this host has no GPU; see 'gpuward list'" },
};

static void test_decision(gconstpointer data)
{
	const struct decision *row = data;
	g_autoptr(Pool) pool = pool_of(strlen(row->host));
	g_autoptr(GPtrArray) leases = array_new(lease_free);
	g_autoptr(Request) first = request_by("bob", REQUEST_ALL);
	g_autoptr(Request) request = request_by("alice", row->count);
	g_autoptr(GQueue) queue = g_queue_new();
	g_autoptr(GError) error = NULL;

	for (unsigned i = 0; row->host[i]; i++) {
		if (row->host[i] == 'L')
			g_ptr_array_add(leases, lease_one(pool, i, "alice"));
		if (row->host[i] == 'B')
			gpu_set(&gpu_at(pool, i)->fault, "broken");
		gpu_at(pool, i)->drained = row->host[i] == 'D';
	}
	if (row->ahead > 0)
		g_queue_push_tail(queue, first);
	g_autoptr(GPtrArray) gpus = queue_decide(queue, pool, request, row->ahead, &error);
	g_autofree char *outcome =
		gpus ? join_ids(gpus)
		     : g_strjoin(": ", error_code_name(error), error->message, NULL);

	g_assert_cmpstr(outcome, ==, row->outcome);
}

/* Whichever of the two knew the UUID, the card must not be given out again. */
static void test_lease_follows_a_card_that_changes_its_id(void)
{
	for (int known_first = 0; known_first <= 1; known_first++) {
		g_autoptr(Pool) pool = pool_of(2);
		Inventory *later = some_gpus(2);
		Gpu *nameless = known_first ? later->gpus->pdata[1] : gpu_at(pool, 1);

		gpu_set(&nameless->id, "pci-0000:01:00.0");
		g_autoptr(Lease) lease = lease_one(pool, 1, "alice");

		pool_set_inventory(pool, later);
		g_assert_null(pool_holder(pool, gpu_at(pool, 0)));
		g_assert_true(pool_holder(pool, gpu_at(pool, 1)) == lease);
	}
}

static void test_lease_follows_a_card_that_moves(void)
{
	g_autoptr(Pool) pool = pool_of(2);
	g_autoptr(Lease) lease = lease_one(pool, 0, "alice");
	Inventory *later = some_gpus(2);

	gpu_set(&((Gpu *)later->gpus->pdata[0])->id, "GPU-1");
	gpu_set(&((Gpu *)later->gpus->pdata[1])->id, "GPU-0");
	pool_set_inventory(pool, later);
	g_assert_null(pool_holder(pool, gpu_at(pool, 0)));
	g_assert_true(pool_holder(pool, gpu_at(pool, 1)) == lease);
}

static void test_random_requests_never_double_a_gpu(void)
{
	enum {
		GPUS = 8,
		STEPS = 20000
	};
	g_autoptr(Pool) pool = pool_of(GPUS);
	g_autoptr(GPtrArray) leases = array_new(lease_free);
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	unsigned held = 0;

	for (int step = 1; step <= STEPS; step++) {
		g_autoptr(Request) request = request_by("alice", g_rand_int_range(random, 1, 5));
		g_autoptr(GPtrArray) gpus = placement_choose(pool, request, NULL);

		g_assert_cmpint(gpus != NULL, ==, request->count <= GPUS - held);
		if (!gpus) {
			Lease *lease = leases->pdata[g_rand_int_range(random, 0, (int)leases->len)];

			held -= lease->gpus->len;
			pool_remove_lease(pool, lease);
			g_ptr_array_remove(leases, lease);
			continue;
		}
		g_assert_cmpuint(gpus->len, ==, request->count);
		array_foreach(const Gpu, gpu, gpus)
			array_foreach(const Lease, lease, leases)
				g_assert_false(lease_covers(lease, gpu));
		g_ptr_array_add(leases, lease_on(step, "alice", gpus));
		pool_add_lease(pool, leases->pdata[leases->len - 1]);
		held += gpus->len;
	}
}

/* Each is a lease on the second and fourth of four cards. */
static const struct selection {
	const char *name;
	bool confined, numbered, nameless;
	const char *visible, *order;
} selections[] = {
	{ "confined", true, false, false, "0,1", "PCI_BUS_ID" },
	{ "unconfined", false, false, false, "GPU-1,GPU-3", NULL },
	{ "unconfined-numbered", false, true, false, "1,3", "PCI_BUS_ID" },
	{ "unconfined-without-uuid", false, false, true, "1,3", "PCI_BUS_ID" },
};

static void test_selection(gconstpointer data)
{
	const struct selection *row = data;
	g_autoptr(Pool) pool = pool_of(4);

	if (row->nameless)
		gpu_set(&gpu_at(pool, 1)->id, "pci-0000:01:00.0");
	g_autoptr(Lease) lease = lease_one(pool, 1, "alice");

	g_ptr_array_add(lease->gpus, gpu_ref_to(gpu_at(pool, 3)));
	lease->request->numbered = row->numbered;
	g_autoptr(Grant) grant = grant_new(lease, pool->inventory, row->confined);

	g_assert_cmpstr(json_get_text(grant->env, "CUDA_VISIBLE_DEVICES"), ==, row->visible);
	g_assert_cmpstr(json_get_text(grant->env, "CUDA_DEVICE_ORDER"), ==, row->order);
	g_assert_cmpstr(json_get_text(grant->env, "GPUWARD_CARD_NODES"), ==,
			"/dev/dri/card3,/dev/dri/card1");
	g_assert_cmpstr(json_get_text(grant->env, "GPUWARD_RENDER_NODES"), ==,
			"/dev/dri/renderD130,/dev/dri/renderD128");
}

static void test_no_grant_for_a_card_that_left(void)
{
	g_autoptr(Pool) pool = pool_of(2);
	g_autoptr(Lease) lease = lease_one(pool, 1, "alice");
	g_autoptr(Inventory) later = some_gpus(1);
	g_autoptr(GError) error = NULL;

	g_assert_false(grant_is_whole(lease, later, &error));
	g_assert_cmpstr(error->message, ==,
			"GPU-1 of lease 2 is not there any more; see 'gpuward list'");
}

static const struct bad_request {
	const char *name, *json, *message;
} bad_requests[] = {
	{ "no-object", "[]", "the request must be an object" },
	{ "zero", "{\"gpus\": 0}", "'gpus' must be 1 to 65536, or \"all\"" },
	{ "wraps-around", "{\"gpus\": 4294967297}", "'gpus' must be 1 to 65536, or \"all\"" },
	{ "negative-time", "{\"time-ms\": -1}", "'time-ms' must be 1 to 315360000000" },
	{ "unknown-key", "{\"colour\": 1}", "unknown key 'colour' in the request" },
};

static void test_bad_request(gconstpointer data)
{
	const struct bad_request *row = data;
	g_autoptr(json_t) json = json_loads(row->json, 0, NULL);
	g_autoptr(GError) error = NULL;

	g_assert_null(request_from_json(json, &error));
	g_assert_cmpstr(error->message, ==, row->message);
}

static void test_an_end_is_only_ever_brought_forward(void)
{
	g_autoptr(Pool) pool = pool_of(1);
	g_autoptr(Lease) lease = lease_one(pool, 0, "alice");

	g_assert_true(lease_begin_end(lease, END_EXPIRED, 30));
	g_assert_false(lease_begin_end(lease, END_RELEASED, 600));
	g_assert_cmpint(lease->kill_at, ==, 30);
	g_assert_false(lease_begin_end(lease, END_RELEASED, 5));
	g_assert_cmpint(lease->kill_at, ==, 5);
	g_assert_cmpstr(lease->end_reason, ==, END_EXPIRED);
}

static void test_no_grace_outlasts_the_time(void)
{
	g_autoptr(Pool) pool = pool_of(1);
	g_autoptr(Lease) lease = lease_one(pool, 0, "alice");

	lease->deadline = 10 * SECOND;
	lease_begin_end(lease, END_RELEASED, 600 * SECOND);
	g_assert_cmpint(lease->kill_at, ==, 40 * SECOND);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	ADD_ROWS("/decision", decisions, test_decision)
	ADD_ROWS("/selection", selections, test_selection)
	ADD_ROWS("/bad-request", bad_requests, test_bad_request)
	g_test_add_func("/pool/changed-id", test_lease_follows_a_card_that_changes_its_id);
	g_test_add_func("/pool/moved", test_lease_follows_a_card_that_moves);
	g_test_add_func("/pool/random", test_random_requests_never_double_a_gpu);
	g_test_add_func("/grant/card-left", test_no_grant_for_a_card_that_left);
	g_test_add_func("/lease/end", test_an_end_is_only_ever_brought_forward);
	g_test_add_func("/lease/grace", test_no_grace_outlasts_the_time);
	return g_test_run();
}
