#include "base/array.h"
#include "base/file.h"
#include "fixtures.h"
#include "ledger/ledger.h"

static const ProcessId asker = { 77, 1234 };

static char *directory;

/* Each test has a file of its own. */
static char *ledger_path(void)
{
	g_autofree char *name = g_path_get_basename(g_test_get_path());

	return g_build_filename(directory, name, NULL);
}

static void remove_directory(void)
{
	g_autoptr(GPtrArray) names = dir_list(AT_FDCWD, directory);
	autofd int fd = dir_open(AT_FDCWD, directory);

	array_foreach(const char, name, names)
		unlinkat(fd, name, 0);
	rmdir(directory);
}

static Ledger *open_in(const char *boot, GError **error)
{
	g_autofree char *path = ledger_path();

	return ledger_open(path, boot, 500 * SECOND, error);
}

static void prepare_file(const char *sql)
{
	g_autofree char *path = ledger_path();
	g_autoptr(Db) db = db_open(path, NULL);

	db_script(db, sql);
	g_assert_true(db_check(db, NULL));
}

static Lease *add_lease(Ledger *ledger)
{
	g_autoptr(Inventory) inventory = some_gpus(2);
	Lease *lease = lease_on(0, "alice", inventory->gpus);

	g_assert_true(ledger_add_lease(ledger, lease, asker, NULL));
	return lease;
}

static void test_a_lease_comes_back_whole(void)
{
	g_autoptr(Db) first = open_in("boot", NULL);
	g_autoptr(Lease) lease = add_lease(first);

	lease->deadline = 900 * SECOND;
	lease_begin_end(lease, END_RELEASED, 800 * SECOND);
	g_assert_true(ledger_update_lease(first, lease, asker, NULL));
	g_clear_pointer(&first, ledger_close);

	g_autoptr(Db) second = open_in("boot", NULL);
	g_autoptr(GPtrArray) entries = ledger_open_leases(second, NULL);
	const Entry *entry = entries->pdata[0];
	g_autoptr(json_t) before = lease_to_json(lease, 0, (Guards){ true }, (Now){ 0 });
	g_autoptr(json_t) after = lease_to_json(entry->lease, 0, (Guards){ true }, (Now){ 0 });

	g_assert_true(json_equal(before, after));
	g_assert_cmpint(entry->lease->kill_at, ==, 800 * SECOND);
	g_assert_cmpint(entry->asker.started, ==, asker.started);
	g_assert_true(request_equal(entry->lease->request, lease->request));
}

static void test_a_reboot_closes_leases_and_skips_ids(void)
{
	g_autoptr(Db) first = open_in("first boot", NULL);
	g_autoptr(Lease) old = add_lease(first);

	g_clear_pointer(&first, ledger_close);
	g_autoptr(Db) second = open_in("second boot", NULL);
	g_autoptr(GPtrArray) entries = ledger_open_leases(second, NULL);
	g_autofree char *reason = ledger_end_reason(second, old->id);
	g_autoptr(Lease) new = add_lease(second);

	g_assert_cmpuint(entries->len, ==, 0);
	g_assert_cmpstr(reason, ==, END_REBOOT);
	g_assert_cmpint(db_number(second, "SELECT ended_at FROM leases", ""), ==, 500 * SECOND);
	g_assert_cmpint(old->id, ==, 1);
	g_assert_cmpint(new->id, ==, 1002);
}

static void test_a_failed_commit_leaves_nothing(void)
{
	g_autoptr(Db) ledger = open_in("boot", NULL);
	g_autoptr(Inventory) inventory = some_gpus(1);
	g_autoptr(Lease) lease = lease_on(0, "alice", inventory->gpus);
	g_autoptr(GError) error = NULL;

	db_script(ledger, "CREATE TRIGGER t BEFORE INSERT ON open_leases"
			  " BEGIN SELECT RAISE(ABORT, 'disk is full'); END");
	g_assert_false(ledger_add_lease(ledger, lease, asker, &error));
	g_assert_nonnull(strstr(error->message, "disk is full"));
	g_assert_cmpint(db_number(ledger, "SELECT count(*) + 1 FROM leases", ""), ==, 1);
}

static const struct refusal {
	const char *name, *sql, *message;
} refusals[] = {
	{ "later-release", "PRAGMA application_id = 0x47505557; PRAGMA user_version = 99",
	  "has version 99" },
	{ "other-program", "CREATE TABLE notes (text)", "some other program's" },
};

static void test_refusal(gconstpointer data)
{
	const struct refusal *row = data;
	g_autoptr(GError) error = NULL;
	g_autofree char *path = ledger_path();
	g_autofree char *before = NULL, *after = NULL;
	gsize size_before = 0, size_after = 0;

	prepare_file(row->sql);
	g_file_get_contents(path, &before, &size_before, NULL);
	g_assert_null(open_in("boot", &error));
	g_assert_nonnull(strstr(error->message, row->message));
	g_file_get_contents(path, &after, &size_after, NULL);
	g_assert_cmpmem(before, size_before, after, size_after);
}

static Ledger *open_released(const char *fixture)
{
	g_autofree char *sql = file_read(AT_FDCWD, g_test_get_filename(G_TEST_DIST, fixture, NULL));

	prepare_file(sql);
	return open_in("boot", NULL);
}

/* What a release has stored must open, whole, in every later one. */
static void test_version_1_opens(void)
{
	g_autoptr(Db) ledger = open_released("ledger-1.sql");
	g_autoptr(GPtrArray) leases = ledger_open_leases(ledger, NULL);
	g_autoptr(GPtrArray) waiters = ledger_waiters(ledger, NULL);
	g_autoptr(GPtrArray) jobs = ledger_jobs(ledger, 2, NULL);
	g_autoptr(GPtrArray) acls = ledger_acls_to_remove(ledger, 2, NULL);
	g_autoptr(GPtrArray) marks = ledger_marks(ledger, NULL);
	g_autofree char *reason = ledger_end_reason(ledger, 1);
	const Lease *lease = ((Entry *)leases->pdata[0])->lease;

	g_assert_cmpstr(reason, ==, END_FINISHED);
	g_assert_cmpstr(lease->request->command, ==, "sleep 600");
	g_assert_cmpint(lease->request->time, ==, G_TIME_SPAN_HOUR);
	g_assert_cmpuint(lease->gpus->len, ==, 1);
	g_assert_cmpuint(((Entry *)waiters->pdata[0])->request->count, ==, 2);
	g_assert_nonnull(((JobRecord *)jobs->pdata[0])->cgroup);
	g_assert_cmpuint(acls->len, ==, 2);
	g_assert_cmpstr(((Mark *)marks->pdata[0])->reason, ==, "new fan");
}

static void test_version_2_opens(void)
{
	g_autoptr(Db) ledger = open_released("ledger-2.sql");
	g_autoptr(GPtrArray) leases = ledger_open_leases(ledger, NULL);
	g_autoptr(GPtrArray) waiters = ledger_waiters(ledger, NULL);
	g_autoptr(json_t) ends = ledger_noted_ends(ledger, 0, 0),
			  others = ledger_noted_ends(ledger, 4242, 0);
	const Lease *lease = ((Entry *)leases->pdata[0])->lease;

	g_assert_cmpint(lease->shares[0].memory, ==, 2048 * MEBIBYTE);
	g_assert_cmpint(lease->shares[1].memory, ==, MEMORY_ANY);
	g_assert_cmpint(lease_weight(lease), ==, 1266666);
	g_assert_cmpuint(lease->compute, ==, 25);
	g_assert_true(lease->seat->exclusive &&
		      g_str_has_prefix(lease->seat->pipe_directory, lease->seat->home));
	g_assert_true(((Entry *)waiters->pdata[0])->request->shared);
	g_assert_cmpstr(json_get_text(json_array_get(ends, 0), "reason"), ==, END_OVER_MEMORY);
	g_assert_cmpuint(json_array_size(others), ==, 0);
}

static void test_version_3_opens(void)
{
	g_autoptr(Db) ledger = open_released("ledger-3.sql");
	g_autoptr(GPtrArray) leases = ledger_open_leases(ledger, NULL),
			     jobs = ledger_jobs(ledger, 1, NULL);
	g_autoptr(Ticket) standing = ledger_ticket(ledger, 1, NULL),
			  bound = ledger_ticket(ledger, 2, NULL);
	const Lease *share = ((Entry *)leases->pdata[1])->lease,
		    *task = ((Entry *)leases->pdata[2])->lease;

	g_assert_true(standing->standing && standing->request->shared &&
		      standing->wait == G_TIME_SPAN_MINUTE);
	g_assert_true(bound->through_cdi &&
		      g_str_has_suffix(bound->home, bound->request->container->id));
	g_assert_cmpuint(bound->request->container->only->len, ==, 1);
	g_assert_nonnull(strstr(((JobRecord *)jobs->pdata[0])->layout, "/dev/nvidia0=195:0"));
	g_assert_cmpuint(request_runner(share->request)->uid, ==, 77);
	g_assert_true(share->request->container->vouched && share->seat->for_containers);
	g_assert_cmpstr(json_get_text(task->request->assignment->task, "job"), ==, "web");
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	directory = g_dir_make_tmp("gpuward-test-XXXXXX", NULL);
	atexit(remove_directory);
	json_init();
	g_test_add_func("/ledger/round-trip", test_a_lease_comes_back_whole);
	g_test_add_func("/ledger/reboot", test_a_reboot_closes_leases_and_skips_ids);
	g_test_add_func("/ledger/failed-commit", test_a_failed_commit_leaves_nothing);
	g_test_add_func("/ledger/version-1", test_version_1_opens);
	g_test_add_func("/ledger/version-2", test_version_2_opens);
	g_test_add_func("/ledger/version-3", test_version_3_opens);
	ADD_ROWS("/ledger/refusal", refusals, test_refusal)
	return g_test_run();
}
