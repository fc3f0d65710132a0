
#include "base/text.h"
#include "core/grant.h"

#include "fixtures.h"

static Gpu *gpu_at(const Pool *pool, unsigned index)
{
	return pool->inventory->gpus->pdata[index];
}

static Lease *lease_one(Pool *pool, unsigned index, const char *user)
{
	g_autoptr(GPtrArray) gpus = g_ptr_array_new();

	g_ptr_array_add(gpus, gpu_at(pool, index));
	Lease *lease = lease_on(index + 1, user, gpus);

	pool_add_lease(pool, lease);
	return lease;
}

/* Whichever of the two knew the UUID, the card must not be given out again. */
static void test_lease_follows_a_card_that_changes_its_id(void)
{
	for (int known_first = 0; known_first <= 1; known_first++) {
		g_autoptr(Pool) pool = pool_of(2);
		Inventory *later = some_gpus(2);
		Gpu *nameless = known_first ? later->gpus->pdata[1] : gpu_at(pool, 1);

		text_set(&nameless->id, "pci-0000:01:00.0");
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

	text_set(&((Gpu *)later->gpus->pdata[0])->id, "GPU-1");
	text_set(&((Gpu *)later->gpus->pdata[1])->id, "GPU-0");
	pool_set_inventory(pool, later);
	g_assert_null(pool_holder(pool, gpu_at(pool, 0)));
	g_assert_true(pool_holder(pool, gpu_at(pool, 1)) == lease);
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
		text_set(&gpu_at(pool, 1)->id, "pci-0000:01:00.0");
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
	{ "bad-weight", "{\"prefer\": [\"numa == 0:101\"]}",
	  "a preference's weight is -100 to 100, not 101" },
	{ "no-list", "{\"labels\": \"all\"}", "'labels' is a list of at most 64" },
	{ "unknown-key", "{\"colour\": 1}", "unknown key 'colour' in the request" },
	{ "tiny-share", "{\"memory-bytes\": 1000}",
	  "a share's memory is 1 MiB or more, or \"any\"" },
	{ "sizes-and-count", "{\"gpus\": 3, \"memory-bytes\": [\"any\", 1048576]}",
	  "there are 2 sizes, so the request must be for 2 GPUs" },
	{ "too-much-compute", "{\"compute-percent\": 101}", "'compute-percent' must be 1 to 100" },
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

	ADD_ROWS("/selection", selections, test_selection)
	ADD_ROWS("/bad-request", bad_requests, test_bad_request)
	g_test_add_func("/pool/changed-id", test_lease_follows_a_card_that_changes_its_id);
	g_test_add_func("/pool/moved", test_lease_follows_a_card_that_moves);

	g_test_add_func("/grant/card-left", test_no_grant_for_a_card_that_left);
	g_test_add_func("/lease/end", test_an_end_is_only_ever_brought_forward);
	g_test_add_func("/lease/grace", test_no_grace_outlasts_the_time);
	return g_test_run();
}
