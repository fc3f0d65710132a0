#include "cli/table.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/array.h"
#include "base/text.h"

#define CUT_MARK ".."

enum { GAP = 2, NARROWEST = 12, USUAL_TERMINAL = 80 };

typedef struct {
	char *text;
	Colour colour;
} Cell;

struct Table {
	const Column *columns;
	int count; /* of the columns */
	GPtrArray *cells;
};

static void cell_free(Cell *cell)
{
	g_free(cell->text);
	g_free(cell);
}

Table *table_new(const Column *columns)
{
	Table *table = g_new(Table, 1);

	*table = (Table){ .columns = columns, .cells = array_new(cell_free) };
	for (; columns[table->count].title; table->count++)
		table_add_coloured(table, columns[table->count].title, BOLD);
	return table;
}

void table_free(Table *table)
{
	g_ptr_array_unref(table->cells);
	g_free(table);
}

void table_add_coloured(Table *table, const char *text, Colour colour)
{
	const Cell cell = { text_printable(text ?: "-"), colour };

	g_ptr_array_add(table->cells, g_memdup2(&cell, sizeof(cell)));
}

void table_add(Table *table, const char *text)
{
	table_add_coloured(table, text, PLAIN);
}

void table_take(Table *table, char *text)
{
	table_add(table, text);
	g_free(text);
}

void table_add_number(Table *table, gint64 number)
{
	table_take(table, number < 0 ? NULL : g_strdup_printf("%" G_GINT64_FORMAT, number));
}

/* How much of the text fits in `room` columns of the terminal, in bytes; and in columns. */
static int take_fitting(const char *text, int room, int *width)
{
	const char *end = text;

	for (*width = 0; *end; end = g_utf8_next_char(end)) {
		const gunichar character = g_utf8_get_char(end);
		const int own =
			g_unichar_iszerowidth(character) ? 0 : 1 + g_unichar_iswide(character);

		if (own > room - *width)
			break;
		*width += own;
	}
	return (int)(end - text);
}

static int width_of(const char *text)
{
	int width = 0;

	take_fitting(text, G_MAXINT, &width);
	return width;
}

static int terminal_width(void)
{
	struct winsize size = { 0 };

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) < 0)
		return G_MAXINT;
	return size.ws_col ?: USUAL_TERMINAL;
}

static bool wants_colour(void)
{
	const char *refusal = g_getenv("NO_COLOR");

	return isatty(STDOUT_FILENO) && !(refusal && *refusal) &&
	       g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

static int total_width(const Table *table, const int *widths)
{
	int total = -GAP;

	for (int i = 0; i < table->count; i++)
		total += widths[i] ? widths[i] + GAP : 0;
	return total;
}

/* Each column's width; 0 for one that is left out. */
static int *lay_out(const Table *table, int room)
{
	int *widths = g_new0(int, table->count);
	int at = 0;

	array_foreach(const Cell, cell, table->cells) {
		widths[at] = MAX(widths[at], width_of(cell->text));
		at = (at + 1) % table->count;
	}
	for (int i = table->count - 1; i >= 0 && total_width(table, widths) > room; i--)
		if (table->columns[i].flags & COLUMN_OPTIONAL)
			widths[i] = 0;
	for (int i = table->count - 1; i >= 0 && total_width(table, widths) > room; i--)
		if (table->columns[i].flags & (COLUMN_CUT | COLUMN_WRAP) && widths[i] > NARROWEST)
			widths[i] = MAX(widths[i] - (total_width(table, widths) - room), NARROWEST);
	for (int i = table->count - 1; i > 0 && total_width(table, widths) > room; i--)
		widths[i] = 0;
	return widths;
}

static void append_cut(GString *line, const char *text, int room)
{
	int width = 0;

	g_string_append_len(line, text, take_fitting(text, room - (int)strlen(CUT_MARK), &width));
	g_string_append_printf(line, "%-*s", room - width, CUT_MARK);
}

static void append_wrapped(GString *line, const char *text, int room, int indent)
{
	for (int width = 0;;) {
		const int fitting = take_fitting(text, room, &width);
		const char *space = text[fitting] ? memrchr(text, ' ', fitting + 1) : NULL;
		const int length = space ? (int)(space - text) : fitting;

		g_string_append_len(line, text, length);
		text += length + (space != NULL);
		if (!*text)
			return;
		g_string_append_printf(line, "\n%*s", indent, "");
	}
}

static void append_cell(GString *line, const Cell *cell, ColumnFlags flags, int room, int indent,
			bool coloured)
{
	const int spare = room - width_of(cell->text);

	if (spare > 0 && flags & COLUMN_RIGHT)
		g_string_append_printf(line, "%*s", spare, "");
	if (coloured && cell->colour)
		g_string_append_printf(line, "\033[%dm", cell->colour);
	if (spare >= 0)
		g_string_append(line, cell->text);
	else if (flags & COLUMN_WRAP)
		append_wrapped(line, cell->text, room, indent);
	else
		append_cut(line, cell->text, room);
	if (coloured && cell->colour)
		g_string_append(line, "\033[0m");
	g_string_append_printf(line, "%*s", GAP + (flags & COLUMN_RIGHT ? 0 : MAX(spare, 0)), "");
}

bool table_print(const Table *table)
{
	g_autofree int *widths = lay_out(table, terminal_width());
	const bool coloured = wants_colour();

	for (unsigned first = 0; first < table->cells->len; first += table->count) {
		g_autoptr(GString) line = g_string_new(NULL);

		for (int i = 0, indent = 0; i < table->count; i++) {
			if (!widths[i])
				continue;
			append_cell(line, table->cells->pdata[first + i], table->columns[i].flags,
				    widths[i], indent, coloured);
			indent += widths[i] + GAP;
		}
		puts(g_strchomp(line->str));
	}
	return widths[table->count - 1];
}

void table_print_note(const char *format, ...)
{
	g_autofree char *note = FORMAT_ARGUMENTS(format);
	g_autofree char *printable = text_printable(note);
	g_autoptr(GString) lines = g_string_new(NULL);

	append_wrapped(lines, printable, MAX(terminal_width() - GAP, NARROWEST), GAP);
	puts(lines->str);
}
