/* gpuward-top: the screen of `gpuward top`. It decides nothing: it asks the daemon, and shows. */
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/options.h"
#include "base/text.h"
#include "base/units.h"
#include "top/keys.h"
#include "top/screen.h"
#include "top/usage.h"

enum { PARTING_MILLISECONDS = 1000 };
enum { KEYS, STATUS, RELEASE };

static const Usage usage = TOP_USAGE("gpuward-top");

/* Waits for a key, an answer or the next second. A resize interrupts that, and comes as a key. */
static void take_turn(Top *top)
{
	const gint64 next = feed_tick(&top->feed, &top->scene);
	struct pollfd inputs[] = {
		[KEYS] = { STDIN_FILENO, POLLIN },
		[STATUS] = { errand_fd(top->feed.errand), POLLIN },
		[RELEASE] = { errand_fd(top->release), POLLIN },
	};

	screen_draw(top);
	const gint64 left = next - g_get_monotonic_time();

	poll(inputs, G_N_ELEMENTS(inputs), (int)(MAX(left, 0) / MILLISECOND + 1));
	/* Keys come first, because they were meant for what is on the screen. */
	if (inputs[KEYS].revents & ~POLLIN)
		top->quitting = true;
	keys_read(top);
	if (inputs[STATUS].revents && feed_collect(&top->feed, &top->scene))
		top_fill(top);
	if (inputs[RELEASE].revents)
		top_finish_release(top);
}

/* A release that was confirmed just now must still reach the daemon. */
static void part(Top *top)
{
	if (!top->release)
		return;
	if (poll(&(struct pollfd){ errand_fd(top->release), POLLIN }, 1, PARTING_MILLISECONDS) > 0)
		top_finish_release(top);
	if (top->release)
		say("lease %s has not ended yet; see 'gpuward status'", top->doomed);
	else
		say("%s", top->notice);
}

int main(int argc, char **argv)
{
	g_autoptr(GError) error = NULL;
	char **operands = options_parse(&usage, (const Option[]){ { 0 } }, argv, &error);
	static Top top; /* its errands may outlast this function */

	if (!operands || !options_expect_end(operands, &error) || !canvas_open(&error)) {
		say("%s", error->message);
		return error_is(error, ERROR_INVALID) ? EXIT_USAGE : EXIT_FAILURE;
	}
	json_init();
	top_init(&top);
	while (!top.quitting)
		take_turn(&top);
	canvas_close();
	part(&top);
	top_clear(&top);
	return EXIT_SUCCESS;
}
