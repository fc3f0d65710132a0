/* Days and times of day in this process's time zone, where a day can have 23 or 25 hours. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <time.h>

struct tm calendar_read(time_t moment);

/*
 * When the clocks first show that date and time, whose fields may overflow. For a time that they
 * skip, it is when they would have shown it.
 */
time_t calendar_find(struct tm shown);

/* The start of the day that is `days` after the moment's own. */
time_t calendar_midnight(time_t moment, int days);

/* "2026-12-01", or "2026-12-01 14:30 CET". */
char *calendar_format(time_t moment, bool with_time);
