#include <unistd.h>

#include "base/file.h"
#include "base/units.h"
#include "base/watch.h"

typedef struct Sleeper {
	Watch watch;
	unsigned calls, last_turn;
	struct Sleeper *victim; /* whose watch it clears */
} Sleeper;

static unsigned turn;

static void on_wakeup(void *data)
{
	Sleeper *sleeper = data;

	sleeper->calls++;
	sleeper->last_turn = ++turn;
	if (sleeper->victim)
		watch_clear(&sleeper->victim->watch);
}

static void on_wakeup_for_ever(void *data)
{
	on_wakeup(data);
	watch_time(&((Sleeper *)data)->watch, 0, on_wakeup_for_ever, data);
}

static void on_wakeup_for_ever_with_victim(void *data)
{
	Sleeper *sleeper = data;

	watch_time(&sleeper->watch, 0, on_wakeup_for_ever_with_victim, sleeper);
	g_usleep(1);
	watch_time(&sleeper->victim->watch, 0, on_wakeup, sleeper->victim);
	g_assert_cmpuint(++sleeper->calls, <, 10);
}

static void await_call(const Sleeper *sleeper)
{
	while (sleeper->calls == 0)
		g_main_context_iteration(NULL, TRUE);
}

/* It is always ready. */
static int open_ended_pipe(void)
{
	int ends[2];

	g_assert_cmpint(pipe(ends), ==, 0);
	close(ends[1]);
	return ends[0];
}

static void test_timers_fire_once_and_in_order(void)
{
	const gint64 now = g_get_monotonic_time();
	Sleeper late = { 0 }, early = { 0 }, never = { 0 };

	watch_time(&early.watch, 0, on_wakeup, &early);
	watch_time(&late.watch, now + 3 * MILLISECOND, on_wakeup, &late);
	watch_time(&never.watch, 0, on_wakeup, &never);
	watch_time(&never.watch, FOREVER, on_wakeup, &never);
	await_call(&late);
	g_assert_cmpint(g_get_monotonic_time(), >=, now + 3 * MILLISECOND);
	g_assert_true(early.calls == 1 && early.last_turn < late.last_turn && never.calls == 0);
	g_assert_cmpint(watch_due(&late.watch), ==, FOREVER);
	g_assert_false(g_main_context_iteration(NULL, FALSE));
}

static void test_a_cleared_watch_is_not_called(void)
{
	autofd int one = open_ended_pipe();
	autofd int other = open_ended_pipe();
	Sleeper timer = { 0 }, second = { 0 }, first = { .victim = &second };

	watch_fd(&first.watch, one, G_IO_IN, on_wakeup, &first);
	watch_fd(&second.watch, other, G_IO_IN, on_wakeup, &second);
	watch_time(&timer.watch, 0, on_wakeup, &timer);
	await_call(&timer);
	g_assert_true(first.calls > 0 && second.calls == 0);
	watch_clear(&first.watch);
	g_assert_false(g_main_context_iteration(NULL, FALSE));
}

static void test_nothing_starves(void)
{
	autofd int fd = open_ended_pipe();
	Sleeper first = { 0 }, second = { 0 }, busy = { 0 }, timer = { 0 };

	watch_fd(&first.watch, fd, G_IO_IN, on_wakeup, &first);
	watch_fd(&second.watch, fd, G_IO_IN, on_wakeup, &second);
	watch_time(&busy.watch, 0, on_wakeup_for_ever, &busy);
	watch_time(&timer.watch, g_get_monotonic_time() + MILLISECOND, on_wakeup, &timer);
	await_call(&timer);
	g_assert_true(first.calls > 0 && second.calls > 0 && busy.calls > 0);

	watch_clear(&first.watch);
	second.calls = 0;
	await_call(&second);
	watch_clear(&second.watch);
	watch_clear(&busy.watch);
}

static void test_setting_a_due_timer_again_does_not_put_it_off(void)
{
	Sleeper nudged = { 0 }, busy = { .victim = &nudged };

	on_wakeup_for_ever_with_victim(&busy);
	await_call(&nudged);
	watch_clear(&busy.watch);
	watch_clear(&nudged.watch);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/timers", test_timers_fire_once_and_in_order);
	g_test_add_func("/cleared", test_a_cleared_watch_is_not_called);
	g_test_add_func("/starvation", test_nothing_starves);
	g_test_add_func("/set-again", test_setting_a_due_timer_again_does_not_put_it_off);
	return g_test_run();
}
