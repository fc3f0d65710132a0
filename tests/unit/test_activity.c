/* What readings make of a lease's idleness and effort. */
#include "core/activity.h"

/* Each row's reading is made every 10 s, five times. */
static const struct row {
	const char *name;
	Sighting sighting;
	gint64 idle_seconds, watched_seconds, busy_seconds;
} rows[] = {
	{ "working", { .load = 50, .processes = 1 }, 0, 50, 25 },
	{ "resting", { .load = 0, .processes = 1 }, 40, 50, 0 },
	{ "taking-memory", { .load = 0, .processes = 1, .changed = true }, 0, 50, 0 },
	{ "loaded-by-processes-unseen", { .load = 100, .processes = 0 }, 0, 50, 50 },
	{ "a-neighbour-works",
	  { .load = 100, .processes = 0, .shared = true, .accompanied = true },
	  40,
	  50,
	  0 },
	{ "a-share-s-processes-are-unseen",
	  { .load = 100, .processes = 0, .shared = true },
	  0,
	  50,
	  50 },
	{ "it-or-a-neighbour-works", { .load = 100, .processes = 1, .shared = true }, 0, 50, 50 },
	{ "counted-beside-a-neighbour",
	  { .load = 100, .processes = 1, .shared = true, .counted = true },
	  40,
	  50,
	  0 },
	{ "counted-and-working",
	  { .load = UNKNOWN, .processes = 1, .counted = true, .worked = true },
	  0,
	  50,
	  50 },
	{ "no-load-and-no-process", { .load = UNKNOWN, .processes = 0 }, 40, 50, 0 },
	{ "no-load", { .load = UNKNOWN, .processes = 1 }, UNKNOWN, 0, 0 },
	{ "nothing-known", { .load = UNKNOWN, .processes = UNKNOWN }, UNKNOWN, 0, 0 },
};

static void see(Activity *activity, Effort *effort, Sighting sighting, gint64 second)
{
	sighting.at = second * SECOND;
	sighting.span = 10 * SECOND;
	activity_note(activity, effort, &sighting);
}

static void test_row(gconstpointer data)
{
	const struct row *row = data;
	Activity activity = { 0 };
	Effort effort = { 0 };

	for (int second = 100; second <= 140; second += 10)
		see(&activity, &effort, row->sighting, second);
	g_assert_cmpint(activity_idleness(&activity, 141 * SECOND), ==,
			row->idle_seconds == UNKNOWN ? UNKNOWN : row->idle_seconds * SECOND);
	g_assert_cmpint(effort.watched, ==, row->watched_seconds * SECOND);
	g_assert_cmpint(effort.busy, ==, row->busy_seconds * SECOND);
}

static void test_time_unwatched_is_not_idle(void)
{
	const Sighting rest = { .load = 0, .processes = 1 };
	Activity activity = { 0 };
	Effort effort = { 0 };

	see(&activity, &effort, rest, 100);
	see(&activity, &effort, rest, 110);
	g_assert_cmpint(activity_idleness(&activity, 200 * SECOND), ==, UNKNOWN);
	see(&activity, &effort, rest, 1000);
	g_assert_cmpint(activity_idleness(&activity, 1000 * SECOND), ==, 0);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
		g_autofree char *path = g_strconcat("/activity/", rows[i].name, NULL);

		g_test_add_data_func(path, &rows[i], test_row);
	}
	g_test_add_func("/activity/time-unwatched-is-not-idle", test_time_unwatched_is_not_idle);
	return g_test_run();
}
