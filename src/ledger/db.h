/*
 * SQLite, fitted to our conventions.
 *
 * The first error sticks: later statements do nothing, and db_commit rolls back and reports it. So
 * a change reads as its plain SQL, between db_begin and db_commit.
 *
 * Statements are prepared once and found again by address, so `sql` must be a literal. `types` has
 * a letter for each parameter: 'u' for an unsigned, 'I' for a gint64, and 's' for a string or NULL.
 */
#pragma once

#include <sqlite3.h>

#include "base/error.h"

typedef struct Db Db;

Db *db_open(const char *path, GError **error);
void db_close(Db *db);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Db, db_close)

/* The file that is made beside a database once it has been found damaged. */
char *db_damage_mark(const char *path);

/* For what these conventions do not cover. */
sqlite3 *db_handle(const Db *db);

void db_begin(Db *db);
bool db_commit(Db *db, GError **error);

/* Outside a transaction: reports and forgets the error so far. */
bool db_check(Db *db, GError **error);

/* The same, once all that has been committed is on the disk. */
bool db_sync(Db *db, GError **error);

/* Any number of statements without parameters. These need not be a literal. */
void db_script(Db *db, const char *sql);

void db_run(Db *db, const char *sql, const char *types, ...);

/* The first column of the first row, or 0. */
gint64 db_number(Db *db, const char *sql, const char *types, ...);

gint64 db_last_id(Db *db);

typedef sqlite3_stmt Row;

Row *db_query(Db *db, const char *sql, const char *types, ...);
bool db_step(Db *db, Row *row);

/* The loop must run to its end. */
#define db_foreach(row, db, ...) for (Row *row = db_query(db, __VA_ARGS__); db_step(db, row);)

static inline const char *row_text(Row *row, int column)
{
	return (const char *)sqlite3_column_text(row, column);
}

static inline gint64 row_number(Row *row, int column)
{
	return sqlite3_column_int64(row, column);
}

static inline double row_real(Row *row, int column)
{
	return sqlite3_column_double(row, column);
}

static inline bool row_is_null(Row *row, int column)
{
	return sqlite3_column_type(row, column) == SQLITE_NULL;
}
