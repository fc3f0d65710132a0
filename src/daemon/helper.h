/*
 * The daemon's hold on one kind of child. A driver can keep a killed child from dying, and then no
 * other is started in its place: children never pile up.
 */
#pragma once

#include "base/watch.h"
#include "host/child.h"

typedef struct {
	Process *unreaped; /* the last child, until it is gone */
	Watch output, exit;
	Callback on_gone;
	void *data;
} Helper;

/*
 * Calls `on_output` when the child has written or hung up, and `on_gone` once it has been reaped.
 */
void helper_adopt(Helper *helper, const Child *child, Callback on_output, Callback on_gone,
		  void *data);

/* To be called before the child is freed. */
void helper_stop_listening(Helper *helper);

void helper_clear(Helper *helper);
