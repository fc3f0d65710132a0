/* What people type: patterns, sizes, durations and dates, and any text on its way to a terminal. */
#include "base/array.h"
#include "base/text.h"
#include "fuzz.h"
#include "usage/date.h"

/* It matches just if each of its comparisons does alone. */
static void check_matching(const Pattern *pattern, json_t *comparisons, const Gpu *gpu)
{
	bool all = true;

	json_each(comparison, comparisons) {
		g_autoptr(Pattern) one = pattern_parse(json_get_text(comparison, "written"), NULL);

		g_assert_nonnull(one);
		all &= pattern_matches(one, gpu);
	}
	g_assert_cmpint(pattern_matches(pattern, gpu), ==, all);
	g_assert_true(!all || pattern_may_match(pattern, gpu));
}

void fuzz_pattern(const char *text, size_t size)
{
	g_autoptr(GError) error = NULL;
	unsigned column = 0;
	int weight = 0;
	g_autoptr(Pattern) preference = request_parse_preference(text, &weight, &error);

	check_outcome(preference, &error);
	g_assert_cmpint(ABS(weight), <=, 100);
	g_autoptr(Pattern) pattern = pattern_parse_at(text, &column, &error);

	g_assert_true(column >= 1 && column <= size + 1);
	if (!check_outcome(pattern, &error))
		return;
	g_autoptr(json_t) comparisons = pattern_to_json(pattern);
	g_autoptr(GString) written = g_string_new(NULL);
	g_autoptr(Inventory) inventory = unlike_gpus();

	json_each(comparison, comparisons)
		text_append_item(written, ",", "%s", json_get_text(comparison, "written"));
	g_autoptr(Pattern) again = pattern_parse(written->str, NULL);
	g_autoptr(json_t) reread = pattern_to_json(again);

	g_assert_true(json_equal(comparisons, reread));
	array_foreach(const Gpu, gpu, inventory->gpus)
		check_matching(pattern, comparisons, gpu);
}

/* What is printed reads back as the same, but for what rounding takes. */
static void check_duration(const char *text)
{
	g_autoptr(GError) error = NULL;
	gint64 duration = 0, again = 0;

	if (!check_outcome(duration_parse(text, &duration, &error), &error))
		return;
	g_autofree char *shown = duration_format(duration);

	g_assert_true(duration >= 0 && duration <= DURATION_MAX);
	g_assert_true(duration_parse(shown, &again, NULL));
	g_assert_true(again <= duration && duration - again < MAX(SECOND, duration / 24));
}

static void check_size(const char *text)
{
	g_autoptr(GError) error = NULL;
	gint64 bytes = 0, again = 0;

	if (!check_outcome(size_parse(text, &bytes, &error), &error))
		return;
	g_autofree char *shown = size_format(bytes);

	g_assert_cmpint(bytes, >=, 0);
	if (size_parse(shown, &again, NULL))
		g_assert_cmpint(ABS(bytes - again), <=, MAX(MEBIBYTE, bytes / 19));
	else
		g_assert_cmpint(bytes, >, G_MAXINT64 / 4);
}

static void check_share(const char *text)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(Request) request = request_new();

	if (check_outcome(request_set_compute(request, text, &error), &error))
		g_assert_true(request_check(request, NULL));
	if (check_outcome(request_add_sizes(request, text, &error), &error))
		g_assert_cmpuint(request->memory->len, >, 0);
}

static void check_text(const char *text, size_t size)
{
	enum { LIMIT = 12 };
	g_autofree char *printable = text_printable(text), *again = text_printable(printable);
	g_autofree char *shortened = text_shorten(text, LIMIT), *decoded = text_decode(text, size);

	g_assert_true(g_utf8_validate(printable, -1, NULL));
	g_assert_cmpstr(printable, ==, again);
	for (const char *at = printable; *at; at = g_utf8_next_char(at))
		g_assert_false(g_unichar_iscntrl(g_utf8_get_char(at)));
	g_assert_true(g_utf8_validate(shortened, -1, NULL) && strlen(shortened) <= LIMIT);
	g_assert_true(g_utf8_validate(decoded, -1, NULL));
}

void fuzz_units(const char *text, size_t size)
{
	check_duration(text);
	check_size(text);
	check_share(text);
	check_text(text, size);
}

void fuzz_date(const char *text, size_t size)
{
	const time_t now = 1798000000;
	g_autoptr(GError) error = NULL;
	Date date = { 0 };

	if (!check_outcome(date_parse(text, now, &date, &error), &error))
		return;
	g_assert_cmpint(date.start, <=, date.end);
	g_assert_true(!date.ago || date.end <= now);
}
