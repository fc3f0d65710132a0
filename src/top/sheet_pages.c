/* The two sheets that take the whole screen: a row's details, and the help. */
#include "base/text.h"
#include "base/units.h"
#include "top/sheet.h"

/* The protocol's keys end with their unit. */
static const char *unit_of(const char *key)
{
	static const char *const units[] = { "-bytes", "-ms", "-milliwatts", "-percent" };

	for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
		if (g_str_has_suffix(key, units[i]))
			return units[i];
	return "";
}

static char *format_number(const char *unit, gint64 number)
{
	if (g_str_equal(unit, "-bytes"))
		return size_format(number);
	if (g_str_equal(unit, "-ms"))
		return duration_format(number * MILLISECOND);
	if (g_str_equal(unit, "-milliwatts"))
		return g_strdup_printf("%.1f W", (double)number / 1000);
	return g_strdup_printf("%" G_GINT64_FORMAT "%s", number, *unit ? "%" : "");
}

/* On one line. NULL for what is unknown or empty. */
static char *format_value(const char *unit, json_t *value)
{
	if (json_is_integer(value))
		return format_number(unit, json_integer_value(value));
	if (json_is_boolean(value))
		return g_strdup(json_is_true(value) ? "yes" : "no");
	if (!json_is_array(value))
		return g_strdup(json_string_value(value));
	GString *list = g_string_new(NULL);

	json_each(item, value) {
		g_autofree char *text = format_value(unit, item);

		if (text)
			text_append_item(list, ", ", "%s", text);
	}
	return g_string_free(list, list->len == 0);
}

static void add_detail(GPtrArray *rows, const char *name, char *text, Style style, int depth)
{
	Row *row = rows_add(rows, NULL, "%u", rows->len);

	row_print(row, style, "%*s%s", 2 * depth, "", name);
	row_take(row, PLAIN, text);
}

/* All that the daemon says, so a key from a later release shows too. Plain values come first. */
static void add_members(GPtrArray *rows, json_t *object, int depth)
{
	const char *key;
	json_t *value;

	json_object_foreach(object, key, value) {
		const char *unit = unit_of(key);
		g_autofree char *name = g_strndup(key, strlen(key) - strlen(unit));
		char *text = format_value(unit, value);

		if (text)
			add_detail(rows, name, text, FAINT, depth);
	}
	json_object_foreach(object, key, value) {
		g_autoptr(json_t) parts =
			json_is_array(value) ? json_incref(value) : json_pack("[O]", value);

		json_each(part, parts) {
			if (json_object_size(part) == 0)
				continue;
			add_detail(rows, key, g_strdup(""), STRONG, depth);
			add_members(rows, part, depth + 1);
		}
	}
}

static void fill_details(GPtrArray *rows, const Scene *scene)
{
	add_members(rows, scene->subject, 0);
}

const Sheet details_sheet = {
	"Details",
	"",
	fill_details,
	{ { "", COLUMN_TEXT, 12, 24 }, { "", COLUMN_WHOLE, 16, ANY_WIDTH } },
};

static void fill_help(GPtrArray *rows, const Scene *scene)
{
	static const char *const lines[][2] = {
		{ "Tab, Shift-Tab", "Go to the next table, or to the one before" },
		{ "Up, Down, k, j", "Select a row; also PgUp, PgDn, Home and End" },
		{ "Enter", "Show all that is known of the row" },
		{ "z", "Give the table the whole screen, or put it back" },
		{ "s, r", "Sort the table by its next column; reverse the order" },
		{ "/", "Filter by any text, such as a user, tenant, model or command" },
		{ "Esc", "Go back, or drop the filter" },
		{ "x", "Release the selected lease, if it is yours. It asks first" },
		{ "?", "Show this help" },
		{ "q", "Quit" },
		{ "", "" },
		{ "● alice", "The GPU is leased to alice" },
		{ "○ free", "Nobody holds it" },
		{ "! stray", "A process uses it without a lease" },
		{ "× failed", "It is out of service: failed, or drained by an administrator" },
		{ "12/80G", "GiB of memory in use, and those of the GPU or the share" },
		{ "▁▂▅▇", "Load since this screen opened, a second to a column" },
		{ "-", "Not known: the driver does not tell" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(lines); i++)
		add_detail(rows, lines[i][0], g_strdup(lines[i][1]), TITLE, 0);
}

const Sheet help_sheet = {
	"Help",
	"",
	fill_help,
	{ { "", COLUMN_TEXT, 15, 15 }, { "", COLUMN_WHOLE, 13, ANY_WIDTH } },
};
