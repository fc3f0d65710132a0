/* Tables that fit the terminal, have colour only on one, and show any text as text. */
#pragma once

#include <glib.h>

typedef enum {
	COLUMN_RIGHT = 1 << 0,
	COLUMN_CUT = 1 << 1,  /* gives up width when the terminal is narrow */
	COLUMN_WRAP = 1 << 2, /* the same, but goes on in the next line */
} ColumnFlags;

typedef struct {
	const char *title;
	ColumnFlags flags;
} Column;

typedef struct Table Table;

/* `columns` ends with an empty row. On a very narrow terminal the last ones are left out. */
Table *table_new(const Column *columns);
void table_free(Table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)

/* Each adds the next cell, from left to right and then downwards. NULL shows as "-". */
void table_add(Table *table, const char *text);
void table_take(Table *table, char *text);
void table_add_coloured(Table *table, const char *text, const char *colour);

void table_print(Table *table);
