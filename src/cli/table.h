/*
 * Tables that fit the terminal, have colour only on one, and show any text as text.
 *
 * libsmartcols would cost every `run` its loading, and breaks a row over several lines when the
 * terminal is narrow.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* How a column gives way on a narrow terminal, in this order. In the end the last ones are lost. */
typedef enum {
	COLUMN_OPTIONAL = 1 << 0, /* it is left out, the rightmost first */
	COLUMN_CUT = 1 << 1,	  /* its texts are cut short */
	COLUMN_WRAP = 1 << 2,	  /* the last column only: they go on in the next line */
	COLUMN_RIGHT = 1 << 3,	  /* its texts are aligned to the right */
} ColumnFlags;

typedef struct {
	const char *title;
	ColumnFlags flags;
} Column;

/* The parameters of ECMA-48's "select graphic rendition". */
typedef enum { PLAIN = 0, BOLD = 1, RED = 31, GREEN = 32, YELLOW = 33 } Colour;

typedef struct Table Table;

/* `columns` ends with an empty row, and outlives the table. */
Table *table_new(const Column *columns);
void table_free(Table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)

/* Each adds the next cell, from left to right and then downwards. NULL and UNKNOWN show as "-". */
void table_add(Table *table, const char *text);
void table_take(Table *table, char *text);
void table_add_number(Table *table, gint64 number);
void table_add_coloured(Table *table, const char *text, Colour colour);

/* Returns false if the last column had to be left out. */
bool table_print(const Table *table);

/* A line of text to go with a table, wrapped to the terminal. */
void table_print_note(const char *format, ...) G_GNUC_PRINTF(1, 2);
