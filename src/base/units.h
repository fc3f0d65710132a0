/* Durations, sizes and moments as people write them. Time is in microseconds, as in GLib. */
#pragma once

#include "base/error.h"

#define UNKNOWN (-1) /* of a number that is never negative */
#define FOREVER G_MAXINT64

#define MEBIBYTE ((gint64)1 << 20)

#define MILLISECOND G_TIME_SPAN_MILLISECOND
#define SECOND G_TIME_SPAN_SECOND
#define DURATION_MAX (3650 * G_TIME_SPAN_DAY)

/* "90s", "1h30m", "1.5h", "2d", "500ms", or "0". Any other number needs its unit. */
bool duration_parse(const char *text, gint64 *duration, GError **error);

/* The two largest units: "45s", "1h30m", "2d". */
char *duration_format(gint64 duration);

/* "4 GiB", "4G" and "4Gi" are binary, and "4 GB" is decimal. A bare number is refused. */
bool size_parse(const char *text, gint64 *bytes, GError **error);

/* "512 MiB", "7.5 GiB". */
char *size_format(gint64 bytes);

/* RFC 3339 in UTC, to the second. */
char *moment_format(gint64 since_epoch);

/* A moment on both clocks. Deadlines use the one that nobody can set. */
typedef struct {
	gint64 wall, monotonic;
} Now;

Now now_read(void);
