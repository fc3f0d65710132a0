#include "cli/table.h"

#include <libsmartcols.h>
#include <locale.h>
#include <unistd.h>

#include "base/text.h"

struct Table {
	struct libscols_table *cells;
	struct libscols_line *line;
	size_t count;
};

static gboolean wants_colour(void)
{
	const char *refusal = g_getenv("NO_COLOR");

	return isatty(STDOUT_FILENO) && !(refusal && *refusal) &&
	       g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

Table *table_new(const Column *columns)
{
	Table *table = g_new0(Table, 1);

	/* Here and not in main, because it would cost `run` a tenth of a millisecond. */
	setlocale(LC_CTYPE, "");
	table->cells = scols_new_table();
	scols_table_enable_colors(table->cells, wants_colour());
	scols_table_enable_nowrap(table->cells, TRUE);
	scols_table_set_column_separator(table->cells, "  ");
	for (; columns->title; columns++) {
		const int flags = (columns->flags & COLUMN_RIGHT ? SCOLS_FL_RIGHT : 0) |
				  (columns->flags & COLUMN_CUT ? SCOLS_FL_TRUNC : 0) |
				  (columns->flags & COLUMN_WRAP ? SCOLS_FL_WRAP : 0);
		struct libscols_column *column =
			scols_table_new_column(table->cells, columns->title, 0.1, flags);

		/* Or the backslashes of our escapes would be escaped again. */
		scols_column_set_safechars(column, "\\");
		scols_cell_set_color(scols_column_get_header(column), "bold");
	}
	return table;
}

void table_free(Table *table)
{
	scols_unref_table(table->cells);
	g_free(table);
}

void table_add_coloured(Table *table, const char *text, const char *colour)
{
	const size_t column = table->count++ % scols_table_get_ncols(table->cells);
	g_autofree char *printable = text_printable(text ?: "-");

	if (column == 0)
		table->line = scols_table_new_line(table->cells, NULL);
	scols_line_set_data(table->line, column, printable);
	if (colour)
		scols_cell_set_color(scols_line_get_cell(table->line, column), colour);
}

void table_add(Table *table, const char *text)
{
	table_add_coloured(table, text, NULL);
}

void table_take(Table *table, char *text)
{
	table_add(table, text);
	g_free(text);
}

void table_print(Table *table)
{
	scols_print_table(table->cells);
}
