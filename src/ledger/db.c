#include "ledger/db.h"

enum { BUSY_TIMEOUT_MS = 1000 }; /* for an administrator's sqlite3 shell */

struct Db {
	sqlite3 *handle;
	char *path;
	GHashTable *statements; /* the address of the SQL to its sqlite3_stmt */
	GError *error;
};

static void finalize(void *statement)
{
	sqlite3_finalize(statement);
}

char *db_damage_mark(const char *path)
{
	return g_strconcat(path, ".is-damaged", NULL);
}

static void note(Db *db, int result)
{
	if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE || db->error)
		return;
	const int cause = result == SQLITE_IOERR || result == SQLITE_CANTOPEN
				  ? sqlite3_system_errno(db->handle)
				  : 0;
	const bool damaged = result == SQLITE_CORRUPT || result == SQLITE_NOTADB;
	g_autofree char *mark = damaged ? db_damage_mark(db->path) : NULL;

	fail(&db->error, ERROR_FAILED, "cannot use the ledger %s: %s%s", db->path,
	     cause ? g_strerror(cause) : sqlite3_errmsg(db->handle),
	     damaged ? "; a restart of the daemon sets it aside, and keeps what can be read" : "");
	if (mark)
		g_file_set_contents_full(mark, "", 0, G_FILE_SET_CONTENTS_NONE, 0600, NULL);
}

Db *db_open(const char *path, GError **error)
{
	const int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
	g_autoptr(Db) db = g_new0(Db, 1);

	db->path = g_strdup(path);
	db->statements = g_hash_table_new_full(NULL, NULL, NULL, finalize);
	note(db, sqlite3_open_v2(path, &db->handle, flags, NULL));
	sqlite3_busy_timeout(db->handle, BUSY_TIMEOUT_MS);
	return db_check(db, error) ? g_steal_pointer(&db) : NULL;
}

void db_close(Db *db)
{
	g_hash_table_unref(db->statements);
	sqlite3_close(db->handle);
	g_clear_error(&db->error);
	g_free(db->path);
	g_free(db);
}

sqlite3 *db_handle(const Db *db)
{
	return db->handle;
}

bool db_check(Db *db, GError **error)
{
	if (!db->error)
		return true;
	g_propagate_error(error, g_steal_pointer(&db->error));
	return false;
}

void db_begin(Db *db)
{
	db_run(db, "BEGIN IMMEDIATE", "");
}

bool db_commit(Db *db, GError **error)
{
	db_run(db, "COMMIT", "");
	if (!sqlite3_get_autocommit(db->handle))
		sqlite3_exec(db->handle, "ROLLBACK", NULL, NULL, NULL);
	return db_check(db, error);
}

void db_script(Db *db, const char *sql)
{
	if (!db->error)
		note(db, sqlite3_exec(db->handle, sql, NULL, NULL, NULL));
}

static Row *prepare(Db *db, const char *sql)
{
	Row *row = g_hash_table_lookup(db->statements, sql);

	if (row)
		return row;
	note(db, sqlite3_prepare_v2(db->handle, sql, -1, &row, NULL));
	if (row)
		g_hash_table_insert(db->statements, (char *)sql, row);
	return row;
}

static int bind(Row *row, int position, char type, va_list *arguments)
{
	if (type == 's')
		return sqlite3_bind_text(row, position, va_arg(*arguments, const char *), -1,
					 SQLITE_TRANSIENT);
	if (type == 'u')
		return sqlite3_bind_int64(row, position, va_arg(*arguments, unsigned));
	return sqlite3_bind_int64(row, position, va_arg(*arguments, gint64));
}

/* In a variadic function: the statement, with the function's arguments bound to it. */
#define BIND_ARGUMENTS(db, sql, types)                                          \
	({                                                                      \
		Row *row_ = (db)->error ? NULL : prepare(db, sql);              \
		va_list arguments_;                                             \
		va_start(arguments_, types);                                    \
		for (int i_ = 0; row_ && (types)[i_]; i_++)                     \
			note(db, bind(row_, i_ + 1, (types)[i_], &arguments_)); \
		va_end(arguments_);                                             \
		row_;                                                           \
	})

Row *db_query(Db *db, const char *sql, const char *types, ...)
{
	return BIND_ARGUMENTS(db, sql, types);
}

bool db_step(Db *db, Row *row)
{
	int result = db->error ? SQLITE_DONE : sqlite3_step(row);

	note(db, result);
	if (result != SQLITE_ROW)
		sqlite3_reset(row);
	return result == SQLITE_ROW;
}

void db_run(Db *db, const char *sql, const char *types, ...)
{
	Row *row = BIND_ARGUMENTS(db, sql, types);

	db_step(db, row);
	sqlite3_reset(row);
}

gint64 db_number(Db *db, const char *sql, const char *types, ...)
{
	Row *row = BIND_ARGUMENTS(db, sql, types);
	gint64 number = db_step(db, row) ? row_number(row, 0) : 0;

	sqlite3_reset(row);
	return number;
}

gint64 db_last_id(Db *db)
{
	return sqlite3_last_insert_rowid(db->handle);
}

bool db_sync(Db *db, GError **error)
{
	db_script(db, "PRAGMA wal_checkpoint");
	return db_check(db, error);
}
