#include "cli/table.h"

#include <dlfcn.h>
#include <libsmartcols.h>
#include <locale.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"

/* clang-format off */
#define SCOLS_FUNCTIONS(X) \
	X(cell_set_color) X(column_get_header) X(column_set_safechars) \
	X(line_get_cell) X(line_set_data) X(new_table) \
	X(print_table) X(table_enable_colors) X(table_enable_nowrap) \
	X(table_get_ncols) X(table_new_column) X(table_new_line) \
	X(table_set_column_separator) X(unref_table)
/* clang-format on */

#define DECLARE(name) typeof(scols_##name) *name; // NOLINT(bugprone-macro-parentheses)
#define RESOLVE(name) scols.name = resolve(library, "scols_" #name);

static struct {
	SCOLS_FUNCTIONS(DECLARE)
} scols;

struct Table {
	struct libscols_table *cells;
	struct libscols_line *line;
	size_t count;
};

static void *resolve(void *library, const char *name)
{
	void *function = library ? dlsym(library, name) : NULL;

	if (!function) {
		say("cannot draw tables: %s; use --json", dlerror());
		exit(EXIT_FAILURE);
	}
	return function;
}

/* The library and the locale are loaded here, because each would cost every `run` 0.1 ms. */
static void prepare(void)
{
	void *library = dlopen("libsmartcols.so.1", RTLD_LAZY);

	SCOLS_FUNCTIONS(RESOLVE)
	setlocale(LC_CTYPE, "");
}

static gboolean wants_colour(void)
{
	const char *refusal = g_getenv("NO_COLOR");

	return isatty(STDOUT_FILENO) && !(refusal && *refusal) &&
	       g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

Table *table_new(const Column *columns)
{
	Table *table = g_new0(Table, 1);

	prepare();
	table->cells = scols.new_table();
	scols.table_enable_colors(table->cells, wants_colour());
	scols.table_enable_nowrap(table->cells, TRUE);
	scols.table_set_column_separator(table->cells, "  ");
	for (; columns->title; columns++) {
		const int flags = (columns->flags & COLUMN_RIGHT ? SCOLS_FL_RIGHT : 0) |
				  (columns->flags & COLUMN_CUT ? SCOLS_FL_TRUNC : 0) |
				  (columns->flags & COLUMN_WRAP ? SCOLS_FL_WRAP : 0);
		struct libscols_column *column =
			scols.table_new_column(table->cells, columns->title, 0.1, flags);

		/* Or the backslashes of our escapes would be escaped again. */
		scols.column_set_safechars(column, "\\");
		scols.cell_set_color(scols.column_get_header(column), "bold");
	}
	return table;
}

void table_free(Table *table)
{
	scols.unref_table(table->cells);
	g_free(table);
}

void table_add_coloured(Table *table, const char *text, const char *colour)
{
	const size_t column = table->count++ % scols.table_get_ncols(table->cells);
	g_autofree char *printable = text_printable(text ?: "-");

	if (column == 0)
		table->line = scols.table_new_line(table->cells, NULL);
	scols.line_set_data(table->line, column, printable);
	if (colour)
		scols.cell_set_color(scols.line_get_cell(table->line, column), colour);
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
	scols.print_table(table->cells);
}
