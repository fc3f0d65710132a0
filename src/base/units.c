#include "base/units.h"

#include <time.h>

static const struct unit {
	const char *name;
	gint64 length;
} units[] = {
	{ "d", G_TIME_SPAN_DAY }, { "h", G_TIME_SPAN_HOUR }, { "m", G_TIME_SPAN_MINUTE },
	{ "s", SECOND },	  { "ms", MILLISECOND },
};

/* Reads a number and its unit, and moves *text past them. */
static bool read_term(const char **text, double *length)
{
	size_t digits = strspn(*text, "0123456789.");
	g_autofree char *number = g_strndup(*text, digits);
	const char *name = *text + digits + strspn(*text + digits, " ");
	size_t letters = strcspn(name, "0123456789. ");
	char *end = NULL;
	double value = g_ascii_strtod(number, &end);

	if (digits == 0 || *end)
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
		if (strlen(units[i].name) == letters &&
		    g_ascii_strncasecmp(name, units[i].name, letters) == 0) {
			*length = value * (double)units[i].length;
			*text = name + letters + strspn(name + letters, " ");
			return true;
		}
	}
	return false;
}

bool duration_parse(const char *text, gint64 *duration, GError **error)
{
	const char *rest = text;
	double total = 0, term = 0;

	if (g_str_equal(text, "0")) {
		*duration = 0;
		return true;
	}
	do {
		if (!read_term(&rest, &term))
			return fail(error, ERROR_INVALID,
				    "'%s' is not a duration; write it like 90s, 1h30m or 2d", text);
		total += term;
	} while (*rest);
	if (total > (double)DURATION_MAX)
		return fail(error, ERROR_INVALID, "'%s' is longer than the limit of %dd", text,
			    (int)(DURATION_MAX / G_TIME_SPAN_DAY));
	*duration = (gint64)total;
	return true;
}

char *duration_format(gint64 duration)
{
	const struct unit *unit = units;

	while (unit->length > SECOND && duration < unit->length)
		unit++;
	int whole = (int)(MAX(duration, 0) / unit->length);
	int rest = unit->length > SECOND ? (int)(duration % unit->length / unit[1].length) : 0;

	if (rest == 0)
		return g_strdup_printf("%d%s", whole, unit->name);
	return g_strdup_printf("%d%s%d%s", whole, unit->name, rest, unit[1].name);
}

bool size_parse(const char *text, gint64 *bytes, GError **error)
{
	static const char prefixes[] = "bkmgtp";
	static const char *const endings[] = { "", "i", "ib", "b", NULL };
	g_autofree char *lower = g_strstrip(g_ascii_strdown(text, -1));
	const size_t digits = strspn(lower, "0123456789.");
	g_autofree char *number = g_strndup(lower, digits);
	const char *unit = lower + digits + strspn(lower + digits, " ");
	const char *prefix = *unit ? strchr(prefixes, *unit) : NULL;
	char *end = NULL;
	double value = g_ascii_strtod(number, &end);

	if (end == number || *end || !prefix || !g_strv_contains(endings, unit + 1) ||
	    (prefix == prefixes && unit[1]))
		return fail(error, ERROR_INVALID,
			    "'%s' is not a size; write it with a unit, like 4 GiB", text);
	for (; prefix > prefixes; prefix--)
		value *= g_str_equal(unit + 1, "b") ? 1000 : 1024;
	if (value >= 0x1p62)
		return fail(error, ERROR_INVALID, "'%s' is too large", text);
	*bytes = (gint64)(value + 0.5); // NOLINT(bugprone-incorrect-roundings): it is not negative
	return true;
}

char *size_format(gint64 bytes)
{
	const gint64 mebibytes = bytes >> 20, tenths = (mebibytes * 10 + 512) / 1024;

	if (mebibytes < 1024)
		return g_strdup_printf("%d MiB", (int)mebibytes);
	return g_strdup_printf("%" G_GINT64_FORMAT ".%d GiB", tenths / 10, (int)(tenths % 10));
}

char *moment_format(gint64 since_epoch)
{
	time_t seconds = since_epoch / SECOND;
	struct tm parts = { 0 };
	char text[64] = "";

	gmtime_r(&seconds, &parts);
	strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%SZ", &parts);
	return g_strdup(text);
}

Now now_read(void)
{
	return (Now){ .wall = g_get_real_time(), .monotonic = g_get_monotonic_time() };
}
