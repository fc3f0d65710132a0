#include "top/panel.h"

#include "base/array.h"

void panel_clear(Panel *panel)
{
	g_clear_pointer(&panel->shown, g_ptr_array_unref);
	g_clear_pointer(&panel->rows, g_ptr_array_unref);
}

bool panel_is_wanted(const Panel *panel)
{
	return panel->unfiltered > 0 || panel->sheet->empty;
}

bool panel_has_header(const Panel *panel)
{
	return *panel->sheet->columns[0].title;
}

bool panel_is_descending(const Panel *panel)
{
	const ColumnKind kind = panel->sheet->columns[panel->sorted_by].kind;

	return (kind == COLUMN_AMOUNT || kind == COLUMN_BAR) != panel->reversed;
}

/* What is not known comes last, either way. */
static int compare(const void *left, const void *right, void *data)
{
	const Panel *panel = data;
	const Cell *a = &(*(Row *const *)left)->cells[panel->sorted_by];
	const Cell *b = &(*(Row *const *)right)->cells[panel->sorted_by];
	const int order =
		(a->rank > b->rank) - (a->rank < b->rank) ?: g_ascii_strcasecmp(a->text, b->text);

	if ((a->rank < 0) != (b->rank < 0))
		return a->rank < 0 ? 1 : -1;
	return panel_is_descending(panel) ? -order : order;
}

static void keep_matching(GPtrArray *rows, const char *filter)
{
	g_autofree char *folded = g_utf8_casefold(filter, -1);

	for (unsigned i = rows->len; *folded && i-- > 0;)
		if (!row_matches(rows->pdata[i], folded))
			g_ptr_array_remove_index(rows, i);
}

static bool is_at(const Panel *panel, int place, const char *key)
{
	return place < (int)panel->shown->len &&
	       g_strcmp0(((Row *)panel->shown->pdata[place])->key, key) == 0;
}

void panel_fill(Panel *panel, const Scene *scene, const char *filter)
{
	const Row *selection = panel_selection(panel);
	g_autofree char *key = selection ? g_strdup(selection->key) : NULL;

	panel_clear(panel);
	panel->rows = rows_new();
	panel->shown = g_ptr_array_new();
	panel->sheet->fill(panel->rows, scene);
	panel->unfiltered = panel->rows->len;
	keep_matching(panel->rows, filter);
	if (panel_has_header(panel))
		g_ptr_array_sort_with_data(panel->rows, compare, panel);
	array_foreach(Row, row, panel->rows) {
		g_ptr_array_add(panel->shown, row);
		g_ptr_array_extend(panel->shown, row->children, NULL, NULL);
	}
	for (int i = 0; i < (int)panel->shown->len && !is_at(panel, panel->selected, key); i++)
		if (is_at(panel, i, key))
			panel->selected = i;
	panel_move(panel, 0);
}

const Row *panel_selection(const Panel *panel)
{
	return panel->shown && panel->selected >= 0 && panel->selected < (int)panel->shown->len
		       ? panel->shown->pdata[panel->selected]
		       : NULL;
}

void panel_move(Panel *panel, int rows)
{
	panel->selected = MAX(MIN(panel->selected + rows, (int)panel->shown->len - 1), 0);
}

void panel_scroll(Panel *panel, int rows)
{
	panel->selected = panel->first;
	panel_move(panel, rows);
	panel->first = panel->selected;
}

void panel_sort_by_next(Panel *panel)
{
	const Column *columns = panel->sheet->columns;
	int next = panel->sorted_by + 1;

	while (columns[next].title && (!panel->widths[next] || columns[next].kind == COLUMN_TRACE))
		next++;
	panel->sorted_by = columns[next].title ? next : 0;
	panel->reversed = false;
}

void panel_reverse(Panel *panel)
{
	panel->reversed = !panel->reversed;
}
