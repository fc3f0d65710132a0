/*
 * What a request says while it waits. In a pipe that is each new reason. A terminal also gets a
 * line that is kept up to date, and gone before the command starts.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
	const char *token;
	char *reason; /* the last that was said */
	gint64 since;
	bool drawn;
} WaitView;

void wait_view_tell(WaitView *view, const char *reason);

/* Asks the daemon, and draws the line anew. */
void wait_view_update(WaitView *view);

void wait_view_clear(WaitView *view);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WaitView, wait_view_clear)
