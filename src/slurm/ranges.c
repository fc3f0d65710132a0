#include "slurm/ranges.h"

#include <stdbool.h>

#include "base/array.h"

enum { MAX_BRACKETS = 8, MAX_DIGITS = 9 };

static bool expand_one(const char *prefix, const char *rest, unsigned depth, GPtrArray *names);

/* "01-03" keeps its zeros. */
static bool expand_range(const char *prefix, const char *range, const char *rest, unsigned depth,
			 GPtrArray *names)
{
	const size_t width = strspn(range, G_CSET_DIGITS);
	const char *last = range[width] == '-' ? range + width + 1 : range;
	guint64 to = 0;

	if (width == 0 || width > MAX_DIGITS || strlen(last) > MAX_DIGITS ||
	    !g_ascii_string_to_unsigned(last, 10, 0, G_MAXINT, &to, NULL) ||
	    to < g_ascii_strtoull(range, NULL, 10))
		return false;
	for (guint64 number = g_ascii_strtoull(range, NULL, 10); number <= to; number++) {
		g_autofree char *longer =
			g_strdup_printf("%s%0*u", prefix, (int)width, (unsigned)number);

		if (!expand_one(longer, rest, depth, names))
			return false;
	}
	return true;
}

static bool expand_one(const char *prefix, const char *rest, unsigned depth, GPtrArray *names)
{
	const char *open = strchr(rest, '['), *close = strchr(rest, ']');

	if (strlen(prefix) + strcspn(rest, "[") > RANGES_MAX_NAME)
		return false;
	if (!open && !close)
		g_ptr_array_add(names, g_strconcat(prefix, rest, NULL));
	if (!open || !close || close <= open + 1 || depth == MAX_BRACKETS)
		return !open && !close && names->len <= RANGES_MAX;
	g_autofree char *stem = g_strdup_printf("%s%.*s", prefix, (int)(open - rest), rest);
	g_autofree char *inside = g_strndup(open + 1, close - open - 1);
	g_auto(GStrv) ranges = g_strsplit(inside, ",", -1);

	for (char **range = ranges; *range; range++)
		if (!expand_range(stem, *range, close + 1, depth + 1, names))
			return false;
	return true;
}

GPtrArray *ranges_expand(const char *list)
{
	g_autoptr(GPtrArray) names = array_new(g_free);
	bool inside = false;

	for (const char *start = list, *at = list;; at++) {
		inside = *at == '[' || (inside && *at != ']');
		if (*at && (*at != ',' || inside))
			continue;
		g_autofree char *item = g_strndup(start, at - start);

		if (*item && !expand_one("", item, 0, names))
			return NULL;
		if (!*at)
			return g_steal_pointer(&names);
		start = at + 1;
	}
}
