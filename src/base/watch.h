/*
 * Wake-ups from the main loop. A Watch belongs to whatever it calls back, starts out zeroed, stays
 * in its place, and is cleared before that goes away or its descriptor is closed. Setting one
 * replaces what it was.
 */
#pragma once

#include <glib.h>

typedef struct {
	struct Wakeup *wakeup;
} Watch;

typedef void (*Callback)(void *data);

/* Calls back for as long as the condition holds, or the descriptor has hung up or failed. */
void watch_fd(Watch *watch, int fd, GIOCondition condition, Callback callback, void *data);

/* Calls back once, at a time of the monotonic clock; at FOREVER, never. */
void watch_time(Watch *watch, gint64 when, Callback callback, void *data);

/* When a watch on the time will call back, or FOREVER. */
gint64 watch_due(const Watch *watch);

void watch_clear(Watch *watch);
