#include "usage/calendar.h"

enum { DAY = 24 * 60 * 60 };

struct tm calendar_read(time_t moment)
{
	struct tm shown = { 0 };

	localtime_r(&moment, &shown);
	return shown;
}

/* mktime gives either one of a time that comes twice, depending on its earlier calls. */
time_t calendar_find(struct tm shown)
{
	const time_t in_utc = timegm(&shown);
	const long before = calendar_read(in_utc - DAY).tm_gmtoff,
		   after = calendar_read(in_utc + DAY).tm_gmtoff;

	if (calendar_read(in_utc - before).tm_gmtoff != before &&
	    calendar_read(in_utc - after).tm_gmtoff == after)
		return in_utc - after;
	return in_utc - before;
}

time_t calendar_midnight(time_t moment, int days)
{
	const struct tm shown = calendar_read(moment);

	return calendar_find((struct tm){ .tm_year = shown.tm_year,
					  .tm_mon = shown.tm_mon,
					  .tm_mday = shown.tm_mday + days });
}

char *calendar_format(time_t moment, bool with_time)
{
	const struct tm shown = calendar_read(moment);
	char text[64] = "";

	strftime(text, sizeof(text), with_time ? "%F %R %Z" : "%F", &shown);
	return g_strdup(text);
}
