/* How long something is put up with. Nothing is ended sooner than its warning has said. */
#pragma once

#include "base/units.h"

/* Each is FOREVER if it is never to happen. */
typedef struct {
	gint64 warn_after, end_after;
} Patience;

typedef struct {
	gint64 at;     /* monotonic; 0 if none has been given */
	gint64 notice; /* the time that it left, or FOREVER */
} Warning;

/* It does so again if the policy now leaves less time than the last warning did. */
bool patience_calls_for_warning(const Patience *patience, const Warning *last, gint64 lasted);

Warning patience_warn(const Patience *patience, gint64 now);

/* The time that a warning leaves, or NULL if no end follows. */
char *patience_describe_notice(const Patience *patience);

bool patience_is_over(const Patience *patience, const Warning *last, gint64 now);
