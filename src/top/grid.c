#include "top/grid.h"

#include "base/array.h"
#include "base/text.h"
#include "top/plot.h"

enum { GUTTER = 1, ROOMY = 100, PROSE_LINES = 3, WHOLE_LINES = 40, LEAST_LABEL = 4 };

// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is declared
#define column_foreach(i, panel) for (int i = 0; (panel)->sheet->columns[i].title; i++)

static int gap_for(int width)
{
	return width >= ROOMY ? 2 : 1;
}

static int room_left(const Panel *panel, int width)
{
	int room = width - GUTTER + gap_for(width);

	column_foreach(i, panel) room -= panel->widths[i] ? panel->widths[i] + gap_for(width) : 0;
	return room;
}

static bool drop_a_column(Panel *panel)
{
	const Column *columns = panel->sheet->columns;
	int choice = 0;

	column_foreach(i, panel) if (panel->widths[i] && columns[i].spare > columns[choice].spare)
		choice = i;
	if (choice)
		panel->widths[choice] = 0;
	return choice;
}

/* With `barred`, only of the cells that have a bar. */
static int widest_text(const Panel *panel, int column, bool barred)
{
	int widest = 0;

	array_foreach(const Row, row, panel->shown)
		if (!barred || row->cells[column].level >= 0)
			widest = MAX(widest, row->cells[column].width);
	return widest;
}

/* The columns grow in turn, so that none starves another. */
static void fit_columns(Panel *panel, int width)
{
	const Column *columns = panel->sheet->columns;
	int wanted[MAX_COLUMNS] = { 0 };

	column_foreach(i, panel)
	{
		const bool drawn = columns[i].kind == COLUMN_BAR || columns[i].kind == COLUMN_TRACE;

		panel->widths[i] = columns[i].least;
		wanted[i] = drawn ? ANY_WIDTH : widest_text(panel, i, false);
		wanted[i] = MIN(wanted[i], columns[i].most);
	}
	while (room_left(panel, width) < 0 && drop_a_column(panel))
		;
	for (int room = room_left(panel, width), before = 0; room > 0 && room != before;) {
		before = room;
		column_foreach(i, panel)
		{
			if (room > 0 && panel->widths[i] && panel->widths[i] < wanted[i]) {
				panel->widths[i]++;
				room--;
			}
		}
	}
}

static GPtrArray *break_cell(const Panel *panel, const Row *row, int column, int most_lines)
{
	const ColumnKind kind = panel->sheet->columns[column].kind;
	const int lines = kind == COLUMN_WHOLE	 ? WHOLE_LINES
			  : kind == COLUMN_PROSE ? PROSE_LINES
						 : 1;

	return canvas_wrap(row->cells[column].text, panel->widths[column], MIN(lines, most_lines));
}

static int row_height(const Panel *panel, int place)
{
	const Row *row = panel->shown->pdata[place];
	g_autoptr(GPtrArray) lines = break_cell(panel, row, (int)row->filled - 1, G_MAXINT);

	return (int)lines->len;
}

int grid_least_height(const Panel *panel)
{
	return 2 + (panel_has_header(panel) && panel->shown->len > 0);
}

int grid_lay_out(Panel *panel, int width, int enough)
{
	int height = grid_least_height(panel) - (panel->shown->len > 0);

	fit_columns(panel, width);
	for (int i = 0; i < (int)panel->shown->len && height < enough; i++)
		height += row_height(panel, i);
	return height;
}

/* The first row of the most that fit, when `last` is the last. */
static int first_for(const Panel *panel, int last, int height)
{
	int first = last;

	height -= row_height(panel, last);
	while (first > 0 && (height -= row_height(panel, first - 1)) >= 0)
		first--;
	return first;
}

static void scroll_into_view(Panel *panel, int height)
{
	const int earliest = first_for(panel, panel->selected, height);
	const int latest = first_for(panel, (int)panel->shown->len - 1, height);

	panel->first = MIN(CLAMP(panel->first, earliest, panel->selected), latest);
}

static bool is_on_the_right(ColumnKind kind)
{
	return kind == COLUMN_ORDINAL || kind == COLUMN_AMOUNT;
}

/* Moves on to the next column. */
static Pen take_column(Pen *line, const Panel *panel, int column)
{
	const int width = panel->widths[column];
	const Pen pen = { line->y, line->x, MIN(line->x + width, line->end), line->faded };

	line->x += width ? width + gap_for(line->end) : 0;
	return pen;
}

static void draw_header(const Panel *panel, Pen line)
{
	const bool chosen = panel->sorted_by > 0 || panel->reversed;

	column_foreach(i, panel)
	{
		const Column *column = &panel->sheet->columns[i];
		Pen pen = take_column(&line, panel, i);

		if (is_on_the_right(column->kind))
			pen.x = MAX(pen.x, pen.end - canvas_measure(column->title));
		pen_text(&pen, chosen && i == panel->sorted_by ? TITLE : FAINT, column->title);
	}
}

static void draw_cell(const Panel *panel, const Row *row, int column, Pen pen, int most_lines)
{
	const ColumnKind kind = panel->sheet->columns[column].kind;
	const Cell *cell = &row->cells[column];
	g_autoptr(GPtrArray) lines = break_cell(panel, row, column, most_lines);

	if (cell->trace) {
		plot_line(pen, cell->style, cell->trace);
		return;
	}
	if (cell->level >= 0) {
		const int label = MAX(panel->labels[column], LEAST_LABEL);

		plot_bar((Pen){ pen.y, pen.x, pen.end - label - 1, pen.faded }, cell->style,
			 cell->level);
	}
	if (is_on_the_right(kind) || kind == COLUMN_BAR)
		pen.x = MAX(pen.x, pen.end - cell->width);
	array_foreach(const char, line, lines)
		pen_text(&(Pen){ pen.y++, pen.x, pen.end, pen.faded },
			 cell->level >= 0 ? PLAIN : cell->style, line);
}

/* Its order, if one was chosen, and what is not on the screen. NULL if there is nothing to say. */
static char *describe_view(const Panel *panel)
{
	GString *text = g_string_new(NULL);
	const int more = (int)panel->shown->len - panel->first - panel->page;

	if (panel_has_header(panel) && (panel->sorted_by > 0 || panel->reversed))
		text_append_item(text, "  ", "by %s, %s",
				 panel->sheet->columns[panel->sorted_by].title,
				 panel_is_descending(panel) ? "descending" : "ascending");
	if (panel->rows->len < panel->unfiltered)
		text_append_item(text, "  ", "%u of %u match", panel->rows->len, panel->unfiltered);
	if (panel->first > 0)
		text_append_item(text, "  ", "▲ %d more", panel->first);
	if (more > 0)
		text_append_item(text, "  ", "▼ %d more", more);
	return g_string_free(text, text->len == 0);
}

static void draw_rows(Panel *panel, Pen pen, int height, bool focused)
{
	const int end = pen.y + height;

	scroll_into_view(panel, height);
	for (int i = panel->first; i < (int)panel->shown->len && pen.y < end; i++) {
		Pen line = pen;

		if (focused && i == panel->selected)
			pen_text(&(Pen){ pen.y, 0, pen.end }, TITLE, "▌");
		column_foreach(column, panel)
			draw_cell(panel, panel->shown->pdata[i], column,
				  take_column(&line, panel, column), end - pen.y);
		pen.y += row_height(panel, i);
		panel->page++;
	}
}

void grid_draw(Panel *panel, Pen pen, int height, bool focused)
{
	const int above = grid_least_height(panel) - 1;
	Pen body = { pen.y + above, GUTTER, pen.end, pen.faded };

	panel->page = 0;
	column_foreach(i, panel) panel->labels[i] = widest_text(panel, i, true);
	if (panel->shown->len == 0) {
		panel->first = 0;
		pen_text(&body, FAINT,
			 panel->unfiltered ? "Nothing matches." : panel->sheet->empty);
	} else {
		if (panel_has_header(panel))
			draw_header(panel, (Pen){ pen.y + 1, GUTTER, pen.end, pen.faded });
		draw_rows(panel, body, height - above, focused);
	}
	g_autofree char *view = describe_view(panel);

	pen_heading(pen, focused ? TITLE : STRONG, panel->sheet->title, view);
}
