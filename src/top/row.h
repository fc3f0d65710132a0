/* A line of a table, built cell by cell from the left. Its cells make any text printable. */
#pragma once

#include "base/json.h"
#include "top/canvas.h"
#include "top/history.h"

enum { MAX_COLUMNS = 10 };

typedef struct {
	char *text;
	int width;
	Style style;
	double rank;  /* what it sorts by, before its text */
	double level; /* of the bar before its text, or UNKNOWN */
	const Trace *trace;
} Cell;

typedef struct {
	char *key;	     /* by which the selection follows it */
	json_t *subject;     /* what its details show, or NULL */
	const json_t *lease; /* what releasing it would end, or NULL */
	const char *gpu_id;  /* whose history its details show, or NULL */
	GString *words;	     /* all that a filter looks in */
	GPtrArray *children; /* rows that stay below it */
	Cell cells[MAX_COLUMNS];
	unsigned filled;
} Row;

/* A list that owns its rows. */
GPtrArray *rows_new(void);

/* Adds a row, with a key from the format. */
Row *rows_add(GPtrArray *rows, json_t *subject, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* These add a cell. NULL and UNKNOWN show as a dash. */
Cell *row_text(Row *row, Style style, const char *text);
Cell *row_take(Row *row, Style style, char *text);
Cell *row_print(Row *row, Style style, const char *format, ...) G_GNUC_PRINTF(3, 4);
void row_number(Row *row, Style style, gint64 number, const char *unit);
void row_duration(Row *row, Style style, gint64 duration);
void row_load(Row *row, gint64 percent);
void row_memory(Row *row, gint64 used, gint64 size);

/* Lets a filter find the row by a text that it does not show. That may be NULL. */
void row_add_words(Row *row, const char *text);

/* Whether it or a child has the text, which is in folded case. */
bool row_matches(const Row *row, const char *folded);
