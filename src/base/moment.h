/* Moments as the protocol spells them, read back. Text that is none, or NULL, gives UNKNOWN. */
#pragma once

#include "base/units.h"

static inline gint64 moment_read(const char *text)
{
	g_autoptr(GDateTime) parsed = text ? g_date_time_new_from_iso8601(text, NULL) : NULL;

	return parsed ? g_date_time_to_unix(parsed) * SECOND : UNKNOWN;
}

/* The time since it, and the time until it. Neither is below 0. */
static inline gint64 moment_age(const char *text)
{
	const gint64 moment = moment_read(text), now = g_get_real_time();

	return moment == UNKNOWN ? UNKNOWN : MAX(now - moment, 0);
}

static inline gint64 moment_time_left(const char *text)
{
	const gint64 moment = moment_read(text), now = g_get_real_time();

	return moment == UNKNOWN ? UNKNOWN : MAX(moment - now, 0);
}
