/* A sheet on the screen, with its order, its selection and how far it is scrolled. */
#pragma once

#include "top/sheet.h"

/* It starts out zeroed but for its sheet. */
typedef struct {
	const Sheet *sheet;
	GPtrArray *rows;  /* those that pass the filter, in order */
	GPtrArray *shown; /* the same, each followed by its children */
	unsigned unfiltered;
	int selected, first; /* in `shown` */
	int page;	     /* how many rows were drawn last */
	int sorted_by;
	bool reversed;
	int widths[MAX_COLUMNS]; /* 0 for a column that has no room */
	int labels[MAX_COLUMNS]; /* the width of the figures beside its bars */
} Panel;

void panel_clear(Panel *panel);

/* Makes its rows anew. The selection stays with its row, if that is still there. */
void panel_fill(Panel *panel, const Scene *scene, const char *filter);

/* Whether it has anything to show, if only that it is empty. */
bool panel_is_wanted(const Panel *panel);

/* NULL if it has no rows. */
const Row *panel_selection(const Panel *panel);
void panel_move(Panel *panel, int rows);
void panel_scroll(Panel *panel, int rows);

/* These take effect with the next fill. */
void panel_sort_by_next(Panel *panel);
void panel_reverse(Panel *panel);

bool panel_has_header(const Panel *panel);
bool panel_is_descending(const Panel *panel);
