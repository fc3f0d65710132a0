/* Slurm's lists with ranges in them: "n[01-03,7],login" and "/dev/nvidia[0-3]". */
#pragma once

#include <glib.h>

enum { RANGES_MAX = 1 << 18, RANGES_MAX_NAME = 255 /* bytes */ };

/* Each name in it; or NULL if it is malformed, or is past one of those bounds. */
GPtrArray *ranges_expand(const char *list);
