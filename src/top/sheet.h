/* What each table holds. A panel shows one. */
#pragma once

#include "top/row.h"
#include "top/scene.h"

typedef enum {
	COLUMN_TEXT,
	COLUMN_ORDINAL, /* on the right */
	COLUMN_AMOUNT,	/* on the right, and sorts the largest first, as does a bar */
	COLUMN_BAR,
	COLUMN_TRACE,
	COLUMN_PROSE, /* the last one only: it takes a few lines if it needs them */
	COLUMN_WHOLE, /* the same, with as many as it needs */
} ColumnKind;

enum { ANY_WIDTH = 1000 };

typedef struct {
	const char *title; /* "" in all of a sheet's columns for no header */
	ColumnKind kind;
	int least, most; /* widths */
	int spare;	 /* on a narrow screen the highest goes first, and 0 never */
} Column;

typedef struct {
	const char *title;
	const char *empty; /* what it says with no rows; NULL if it is then left out */
	void (*fill)(GPtrArray *rows, const Scene *scene);
	Column columns[MAX_COLUMNS + 1];
} Sheet;

extern const Sheet gpus_sheet, leases_sheet, queue_sheet, troubles_sheet, details_sheet, help_sheet;
