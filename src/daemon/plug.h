/*
 * A Watch for descriptors that users can have thousands of. The main loop polls all of these as
 * one, so those that are silent cost it nothing. Watch's rules apply.
 */
#pragma once

#include "base/watch.h"

typedef struct {
	int fd;
	Callback callback; /* NULL while it is not in the epoll set */
	void *data;
	Watch spare; /* if the kernel has no room for it there */
} Plug;

/* Calls back for as long as the condition holds, and always on a hang-up or an error. */
void plug_in(Plug *plug, int fd, GIOCondition condition, Callback callback, void *data);
void plug_clear(Plug *plug);
