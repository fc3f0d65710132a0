#include "top/keys.h"

#include <curses.h>

enum {
	FORM_FEED = '\f',
	ERASE_LINE = 'U' - '@',
	ESCAPE = 27,
	RUBOUT = 127,
	MAX_FILTER = 128, /* bytes */
	FAR = G_MAXINT / 2,
};

/* ncurses's codes for function keys are also those of letters, so here they are negative. */
static bool read_key(int *key)
{
	wint_t code = 0;
	const int kind = get_wch(&code);

	*key = kind == KEY_CODE_YES ? -(int)code : (int)code;
	if (*key == -KEY_ENTER || *key == '\n')
		*key = '\r';
	return kind != ERR;
}

/* How many rows a key moves by, or 0. */
static int distance(int key, const Panel *panel)
{
	switch (key) {
	case 'k':
	case -KEY_UP:
		return -1;
	case 'j':
	case -KEY_DOWN:
		return 1;
	case -KEY_PPAGE:
		return -panel->page;
	case -KEY_NPAGE:
		return panel->page;
	case -KEY_HOME:
		return -FAR;
	case -KEY_END:
		return FAR;
	default:
		return 0;
	}
}

static void on_filter_key(Top *top, int key)
{
	GString *filter = top->filter;

	if (key == ESCAPE || key == ERASE_LINE)
		g_string_truncate(filter, 0);
	else if ((key == -KEY_BACKSPACE || key == RUBOUT || key == '\b') && filter->len > 0)
		g_string_truncate(filter,
				  g_utf8_prev_char(filter->str + filter->len) - filter->str);
	else if (key > 0 && g_unichar_isprint(key) && filter->len < MAX_FILTER)
		g_string_append_unichar(filter, key);
	top->typing = key != ESCAPE && key != '\r';
	top_fill(top);
}

static void on_page_key(Top *top, int key)
{
	if (key == ESCAPE || key == '\r' || key == '?')
		top_open_page(top, NULL);
	else if (key == 'q')
		top->quitting = true;
	else
		panel_scroll(&top->page, distance(key, &top->page));
}

/* Whoever sorts wants to see what comes first. */
static void sort(Top *top, void (*change)(Panel *panel))
{
	change(&top->panels[top->focus]);
	top_fill(top);
	panel_move(&top->panels[top->focus], -FAR);
}

static void go_back(Top *top)
{
	if (top->filter->len == 0)
		top->zoomed = false;
	g_string_truncate(top->filter, 0);
	top_fill(top);
}

static void on_table_key(Top *top, int key)
{
	Panel *panel = &top->panels[top->focus];

	if (key == '\t' || key == -KEY_BTAB)
		top_turn_focus(top, key == '\t' ? 1 : -1);
	else if (key == '\r' && panel_selection(panel))
		top_open_page(top, &details_sheet);
	else if (key == '?' || key == 'h' || key == -KEY_F(1))
		top_open_page(top, &help_sheet);
	else if (key == 's' || key == 'r')
		sort(top, key == 's' ? panel_sort_by_next : panel_reverse);
	else if (key == 'z')
		top->zoomed = !top->zoomed;
	else if (key == '/')
		top->typing = true;
	else if (key == ESCAPE)
		go_back(top);
	else if (key == 'x')
		top_propose_release(top);
	else if (key == 'q')
		top->quitting = true;
	else
		panel_move(panel, distance(key, panel));
}

void keys_read(Top *top)
{
	for (int key; !top->quitting && read_key(&key);) {
		if (key == -KEY_RESIZE || key == FORM_FEED) {
			clearok(curscr, TRUE);
			continue;
		}
		g_clear_pointer(&top->notice, g_free);
		if (top->question)
			top_decide_release(top, key == 'y' || key == 'Y');
		else if (top->typing)
			on_filter_key(top, key);
		else if (top->page.sheet)
			on_page_key(top, key);
		else
			on_table_key(top, key);
	}
}
