#include "usage/date.h"

#include <stdlib.h>

#include "base/units.h"
#include "usage/calendar.h"

enum { TM_YEAR_0 = 1900, FIRST_YEAR = 1970, WEEK_DAYS = 7, MONTHS = 12, MOST_AGO = 9999 };
enum { HALF_A_YEAR = 182 }; /* days */

typedef enum { DAY, WEEK, MONTH, YEAR } Unit;

/* Some days on the calendar, before any time zone comes into it. */
typedef struct {
	struct tm first;
	Unit unit;
	int reach; /* as in a Date */
} Days;

static const char *const unit_names[] = { "day", "week", "month", "year" };

/* Each is tried in turn, so none may be the start of a later one. */
static const struct form {
	const char *format;
	Unit unit;
} forms[] = {
	{ "%Y-%m-%d", DAY }, { "%Y/%m/%d", DAY }, { "%Y.%m.%d", DAY }, { "%d %b %Y", DAY },
	{ "%d-%b-%Y", DAY }, { "%b %d %Y", DAY }, { "%Y-%m", MONTH },  { "%Y/%m", MONTH },
	{ "%b %Y", MONTH },  { "%m/%Y", MONTH },  { "%d %b", DAY },    { "%b %d", DAY },
	{ "%b", MONTH },     { "%Y%m%d", DAY },	  { "%Y", YEAR },
};

static struct tm shift(struct tm day, Unit unit, int count)
{
	day.tm_mday += unit == DAY ? count : unit == WEEK ? count * WEEK_DAYS : 0;
	day.tm_mon += unit == MONTH ? count : unit == YEAR ? count * MONTHS : 0;
	return day;
}

/* The unit that `now` is in, or one before it. Weeks start on Monday. */
static Days days_around(time_t now, Unit unit, int back)
{
	const struct tm today = calendar_read(now);
	const struct tm first = {
		.tm_year = today.tm_year,
		.tm_mon = unit == YEAR ? 0 : today.tm_mon,
		.tm_mday = unit == DAY	  ? today.tm_mday
			   : unit == WEEK ? today.tm_mday - (today.tm_wday + 6) % WEEK_DAYS
					  : 1,
	};

	return (Days){ shift(first, unit, -back), unit };
}

static bool ends_a_date(const char *rest)
{
	return rest && (!*rest || *rest == ' ' || (*rest == 't' && g_ascii_isdigit(rest[1])));
}

static const char *after(const char *text, const char *words)
{
	const char *rest = g_str_has_prefix(text, words) ? text + strlen(words) : NULL;

	return ends_a_date(rest) ? rest : NULL;
}

/* This and the next return the text that follows the date, or NULL. */
static const char *read_named(const char *text, time_t now, Days *days)
{
	struct tm named = { 0 };
	const char *rest = strptime(text, "%a", &named);

	if (ends_a_date(rest)) {
		*days = days_around(now, DAY,
				    (calendar_read(now).tm_wday - named.tm_wday + WEEK_DAYS) %
					    WEEK_DAYS);
		days->reach = WEEK_DAYS - 1;
		return rest;
	}
	for (int back = 0; back <= 1; back++) {
		for (Unit unit = DAY; unit <= YEAR; unit++) {
			g_autofree char *name = unit == DAY ? g_strdup(back ? "yesterday" : "today")
							    : g_strconcat(back ? "last " : "this ",
									  unit_names[unit], NULL);

			*days = days_around(now, unit, back);
			if ((rest = after(text, name)))
				return rest;
		}
	}
	return NULL;
}

/* strptime takes a year, a month or a day from however few digits it finds. */
static bool fits(const struct form *form, const char *text, const struct tm *day)
{
	if (g_str_equal(form->format, "%Y%m%d") && strspn(text, "0123456789") != strlen("20261201"))
		return false;
	return !strstr(form->format, "%Y") || day->tm_year + TM_YEAR_0 >= FIRST_YEAR;
}

/* With no year, it is the last such date that has begun. */
static const char *read_written(const char *text, time_t now, Days *days)
{
	for (const struct form *form = forms; form < forms + G_N_ELEMENTS(forms); form++) {
		struct tm day = { .tm_year = calendar_read(now).tm_year, .tm_mday = 1 };
		const char *rest = strptime(text, form->format, &day);

		if (!ends_a_date(rest) || !fits(form, text, &day))
			continue;
		const bool recurs = !strstr(form->format, "%Y");

		if (recurs && calendar_find(day) > now)
			day.tm_year--;
		*days = (Days){ day, form->unit, recurs ? HALF_A_YEAR : 0 };
		return rest;
	}
	return NULL;
}

/* 25/12/2026 and 12/25/2026 can mean only one thing. Sets `other` to what else it could. */
static const char *read_year_last(const char *text, Days *days, struct tm *other)
{
	static const char *const formats[] = { "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y",
					       "%m.%d.%Y", "%d-%m-%Y", "%m-%d-%Y" };
	const char *found = NULL;

	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
		struct tm day = { 0 };
		const char *rest = strptime(text, formats[i], &day);

		if (!ends_a_date(rest) || day.tm_year + TM_YEAR_0 < FIRST_YEAR)
			continue;
		if (!found)
			*days = (Days){ day, DAY };
		else if (day.tm_mday != days->first.tm_mday)
			*other = day;
		found = rest;
	}
	return found;
}

/* A time of day, perhaps with its distance from UTC, and nothing more. */
static bool read_time(const char *text, struct tm day, time_t *moment)
{
	static const char *const formats[] = { "%I:%M:%S %p", "%I:%M %p", "%I %p", "%H:%M:%S",
					       "%H:%M" };

	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
		struct tm shown = day, zone = { 0 };
		const char *rest = strptime(text, formats[i], &shown);

		if (!rest)
			continue;
		if (*rest == '.' && strstr(formats[i], "%S"))
			rest += 1 + strspn(rest + 1, "0123456789");
		rest += *rest == ' ';
		const char *end = g_strv_contains((const char *[]){ "", "z", "utc", NULL }, rest)
					  ? ""
					  : strptime(rest, "%z", &zone);

		*moment = *rest ? timegm(&shown) - zone.tm_gmtoff : calendar_find(shown);
		return end && !*end;
	}
	return false;
}

/* The same time of day, so many units earlier. From the 31st, a shorter month gives its last. */
static time_t go_back(time_t now, Unit unit, int count)
{
	struct tm then = shift(calendar_read(now), unit, -count), overflowed = then;

	timegm(&overflowed);
	if (unit >= MONTH && overflowed.tm_mday != then.tm_mday)
		then.tm_mday -= overflowed.tm_mday;
	return calendar_find(then);
}

/* "7d", "1h30m", "2w", "3 months ago". Only days and longer units follow the calendar. */
static bool read_ago(const char *text, time_t now, time_t *moment)
{
	g_autofree char *length = g_strndup(
		text, strlen(text) - (g_str_has_suffix(text, " ago") ? strlen(" ago") : 0));
	char *name = NULL;
	const long count = strtol(length, &name, 10);
	gint64 duration = 0;

	if (!g_ascii_isdigit(*length))
		return false;
	name += *name == ' ';
	for (Unit unit = DAY; count <= MOST_AGO && unit <= YEAR; unit++) {
		g_autofree char *many = g_strconcat(unit_names[unit], "s", NULL);

		/* In a duration, "m" is minutes. */
		if (*name && g_str_has_prefix(many, name) && !g_str_equal(name, "m")) {
			*moment = go_back(now, unit, (int)count);
			return true;
		}
	}
	if (*name && (g_str_has_prefix("hours", name) || g_str_has_prefix("minutes", name)))
		name[1] = '\0';
	if (!*name || !duration_parse(length, &duration, NULL))
		return false;
	*moment = now - duration / SECOND;
	return true;
}

/* In lower case, without commas, and with single spaces. */
static char *normalise(const char *text)
{
	g_autofree char *lower = g_ascii_strdown(text, -1);
	g_auto(GStrv) words = g_strsplit_set(lower, " \t\r\n,", -1);
	GString *plain = g_string_new(NULL);

	for (char **word = words; *word; word++)
		if (**word)
			g_string_append(g_string_append(plain, plain->len ? " " : ""), *word);
	return g_string_free(plain, FALSE);
}

static bool exists(const struct tm *day)
{
	return g_date_valid_dmy(day->tm_mday, day->tm_mon + 1, day->tm_year + TM_YEAR_0);
}

static bool fail_as_ambiguous(const char *text, const struct tm *a, const struct tm *b,
			      GError **error)
{
	char first[32] = "", second[32] = "";

	strftime(first, sizeof(first), "%F", a);
	strftime(second, sizeof(second), "%F", b);
	return fail(error, ERROR_INVALID, "'%s' is ambiguous; write %s or %s", text, first, second);
}

bool date_parse(const char *text, time_t now, Date *date, GError **error)
{
	g_autofree char *plain = normalise(text);
	struct tm other = { 0 };
	time_t moment = now;
	Days days = { 0 };

	const bool ago = read_ago(plain, now, &moment);

	if (ago || g_str_equal(plain, "now") ||
	    read_time(plain, days_around(now, DAY, 0).first, &moment)) {
		*date = (Date){ moment, moment, ago };
		return true;
	}
	const char *named = read_named(plain, now, &days);
	const char *rest = named ?: read_written(plain, now, &days) ?: read_year_last(plain, &days, &other);

	if (other.tm_mday)
		return fail_as_ambiguous(text, &days.first, &other, error);
	if (rest && !named && !exists(&days.first))
		return fail(error, ERROR_INVALID, "'%s' is a day that its month does not have",
			    text);
	if (rest && !*rest)
		*date = (Date){ calendar_find(days.first),
				calendar_find(shift(days.first, days.unit, 1)) };
	else if (rest && days.unit == DAY && read_time(rest + 1, days.first, &moment))
		*date = (Date){ moment, moment };
	else
		return fail(error, ERROR_INVALID,
			    "'%s' is not a date; write it like 2026-12-01, '2026-12-01 14:30', "
			    "2026-12, yesterday or 7d",
			    text);
	date->reach = days.reach;
	return true;
}
