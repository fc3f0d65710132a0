/* What the readings have been while the program has run, a sample for each second. */
#pragma once

#include "base/json.h"

enum { TRACE_LENGTH = 300 };

typedef struct {
	gint8 percents[TRACE_LENGTH]; /* the newest is first; UNKNOWN where there was no reading */
} Trace;

typedef struct {
	Trace load, memory;
} Traces;

typedef struct History History;

History *history_new(void);
void history_free(History *history);

/* Moves on by some seconds, of which nothing is known yet. */
void history_advance(History *history, gint64 seconds);

/* Takes the present second's readings from a status. */
void history_record(History *history, const json_t *status);

/* A GPU's traces; for NULL, those of all that have readings together. */
const Traces *history_of(History *history, const char *gpu_id);
