#include "cli/wait_view.h"

#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "wire/client.h"

/* With wrapping off, a long line ends at the margin whatever the terminal's width is by then. */
#define ERASE "\r\033[K"
#define UNWRAPPED(text) "\033[?7l" text "\033[?7h"

/* A job in the background would draw over its shell's prompt. */
static bool has_terminal(void)
{
	const char *kind = g_getenv("TERM");

	return tcgetpgrp(STDERR_FILENO) == getpgrp() && kind && !g_str_equal(kind, "dumb");
}

static void erase(WaitView *view)
{
	if (view->drawn && has_terminal())
		fputs(ERASE, stderr);
	view->drawn = false;
}

static void say_if_new(WaitView *view, const char *reason)
{
	if (text_same(reason, view->reason))
		return;
	erase(view);
	say("waiting: %s", reason);
	text_set(&view->reason, reason);
}

static char *describe(const WaitView *view, const json_t *place)
{
	g_autofree char *waited = duration_format(g_get_monotonic_time() - view->since);
	g_autoptr(GString) ends = g_string_new(NULL);

	json_each(end, json_object_get(place, "ends-ms")) {
		g_autofree char *left = duration_format(json_integer_value(end) * MILLISECOND);

		text_append_item(ends, ", ", "%s", left);
	}
	return g_strdup_printf("gpuward: place %d of %d, for %s%s%s",
			       (int)json_get_number(place, "place"),
			       (int)json_get_number(place, "waiting"), waited,
			       ends->len ? "; leases end in " : "", ends->str);
}

void wait_view_update(WaitView *view)
{
	g_autoptr(json_t) message = protocol_message("place");

	json_object_set_new(message, "token", json_text(view->token));
	g_autoptr(json_t) place = has_terminal() ? client_ask_if_running(message) : NULL;

	if (!json_get_text(place, "reason")) {
		erase(view);
		return;
	}
	g_autofree char *line = describe(view, place),
			*reason = text_printable(json_get_text(place, "reason"));

	fprintf(stderr, ERASE UNWRAPPED("%s; %s") "\r", line, reason);
	view->drawn = true;
}

void wait_view_tell(WaitView *view, const char *reason)
{
	view->since = view->since ?: g_get_monotonic_time();
	say_if_new(view, reason);
	wait_view_update(view);
}

void wait_view_clear(WaitView *view)
{
	erase(view);
	g_free(view->reason);
}
