/* The daemon's status, asked for once a second and never waited for. */
#pragma once

#include "top/scene.h"
#include "wire/errand.h"

/* It starts out zeroed. */
typedef struct {
	Errand *errand;
	gint64 beat;	    /* monotonic: when the present second began */
	gint64 owed_since;  /* the first question that has had no answer; 0 if all have */
	gint64 seconds_due; /* the history moves on with an answer, or when one is overdue */
	char *complaint;    /* why the last one failed, or NULL */
} Feed;

void feed_clear(Feed *feed);

/* Asks if it is time to. Returns when to call it next. */
gint64 feed_tick(Feed *feed, Scene *scene);

/* Takes the errand's answer, and returns whether the scene has changed. */
bool feed_collect(Feed *feed, Scene *scene);

/* If the scene is out of date, a sentence that says so. Otherwise NULL. */
char *feed_trouble(const Feed *feed);

/* An errand's work: a call that starts a daemon where `gpuward status` would. */
json_t *feed_call(json_t *message, GError **error);
