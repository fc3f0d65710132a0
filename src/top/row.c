#include "top/row.h"

#include "base/array.h"
#include "base/text.h"
#include "base/units.h"

#define GIBIBYTE (1024.0 * MEBIBYTE)
#define NEARLY_FULL 0.95

static void row_free(Row *row)
{
	for (unsigned i = 0; i < row->filled; i++)
		g_free(row->cells[i].text);
	g_ptr_array_unref(row->children);
	g_string_free(row->words, TRUE);
	json_decref(row->subject);
	g_free(row->key);
	g_free(row);
}

GPtrArray *rows_new(void)
{
	return array_new(row_free);
}

Row *rows_add(GPtrArray *rows, json_t *subject, const char *format, ...)
{
	Row *row = g_new(Row, 1);

	*row = (Row){ .key = FORMAT_ARGUMENTS(format),
		      .subject = json_incref(subject),
		      .words = g_string_new(NULL),
		      .children = rows_new() };
	g_ptr_array_add(rows, row);
	return row;
}

void row_add_words(Row *row, const char *text)
{
	if (text)
		g_string_append_c(g_string_append(row->words, text), '\n');
}

bool row_matches(const Row *row, const char *folded)
{
	g_autofree char *words = g_utf8_casefold(row->words->str, -1);

	array_foreach(const Row, child, row->children)
		if (row_matches(child, folded))
			return true;
	return strstr(words, folded);
}

Cell *row_text(Row *row, Style style, const char *text)
{
	g_assert(row->filled < MAX_COLUMNS);
	Cell *cell = &row->cells[row->filled++];

	*cell = (Cell){ .text = text_printable(text ?: "-"),
			.style = text ? style : FAINT,
			.rank = UNKNOWN,
			.level = UNKNOWN };
	cell->width = canvas_measure(cell->text);
	row_add_words(row, cell->text);
	return cell;
}

Cell *row_take(Row *row, Style style, char *text)
{
	g_autofree char *taken = text;

	return row_text(row, style, taken);
}

Cell *row_print(Row *row, Style style, const char *format, ...)
{
	return row_take(row, style, FORMAT_ARGUMENTS(format));
}

void row_number(Row *row, Style style, gint64 number, const char *unit)
{
	char *text = number < 0 ? NULL : g_strdup_printf("%" G_GINT64_FORMAT "%s", number, unit);

	row_take(row, style, text)->rank = (double)number;
}

void row_duration(Row *row, Style style, gint64 duration)
{
	row_take(row, style, duration < 0 ? NULL : duration_format(duration))->rank =
		(double)duration;
}

void row_load(Row *row, gint64 percent)
{
	row_number(row, LOAD, percent, "%");
	if (percent >= 0)
		row->cells[row->filled - 1].level = (double)percent / 100;
}

/* In GiB, with a decimal only where it tells much. */
static char *format_memory(gint64 bytes)
{
	const double size = (double)bytes / GIBIBYTE;

	return bytes < 0 ? g_strdup("-") : g_strdup_printf("%.*f", bytes > 0 && size < 9.95, size);
}

void row_memory(Row *row, gint64 used, gint64 size)
{
	g_autofree char *part = format_memory(used), *whole = format_memory(size);
	const double level = used >= 0 && size > 0 ? (double)used / (double)size : UNKNOWN;
	Cell *cell = size > 0	 ? row_print(row, used < 0 ? FAINT : MEMORY, "%s/%sG", part, whole)
		     : used >= 0 ? row_print(row, PLAIN, "%sG", part)
				 : row_text(row, FAINT, NULL);

	cell->rank = (double)used;
	cell->level = level;
	if (level >= NEARLY_FULL)
		cell->style = CAUTION;
}
