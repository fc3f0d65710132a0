#include "ledger/salvage.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "core/lease.h"
#include "ledger/schema.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

/* A lease that is open, and that we no longer know all about. */
#define BROKEN "lease NOT IN (SELECT id FROM leases) OR lease NOT IN (SELECT lease FROM lease_gpus)"

bool salvage_is_due(const char *path)
{
	g_autofree char *mark = db_damage_mark(path);

	/* Its administrator has dealt with it. */
	if (access(path, F_OK) < 0)
		unlink(mark);
	return access(mark, F_OK) == 0;
}

/* By the old table's columns, of which an earlier version has fewer. */
static sqlite3_stmt *prepare_insert(sqlite3 *to, const char *table, sqlite3_stmt *source)
{
	g_autoptr(GString) names = g_string_new(NULL), marks = g_string_new(NULL);
	sqlite3_stmt *insert = NULL;

	for (int i = 0; i < sqlite3_column_count(source); i++) {
		g_autofree char *name =
			g_strcanon(g_strdup(sqlite3_column_name(source, i)), G_CSET_a_2_z, '_');

		text_append_item(names, ",", "%s", name);
		text_append_item(marks, ",", "?");
	}
	g_autofree char *sql = g_strdup_printf("INSERT OR IGNORE INTO %s (%s) VALUES (%s)", table,
					       names->str, marks->str);

	sqlite3_prepare_v2(to, sql, -1, &insert, NULL);
	return insert;
}

/* Copies rows up to the first that cannot be read, and returns whether that was all of them. */
static bool copy_rows(sqlite3 *from, sqlite3 *to, const char *table, const char *order)
{
	g_autofree char *sql = g_strdup_printf("SELECT * FROM %s NOT INDEXED %s", table, order);
	g_autoptr(sqlite3_stmt) source = NULL, insert = NULL;
	int result = sqlite3_prepare_v2(from, sql, -1, &source, NULL);

	if (!source || !(insert = prepare_insert(to, table, source)))
		return false;
	for (bool stored = true; stored && (result = sqlite3_step(source)) == SQLITE_ROW;) {
		for (int i = 0; i < sqlite3_column_count(source); i++)
			sqlite3_bind_value(insert, i + 1, sqlite3_column_value(source, i));
		stored = sqlite3_step(insert) == SQLITE_DONE;
		sqlite3_reset(insert);
	}
	return result == SQLITE_DONE;
}

/* Returns whether all that says who has which GPU could be read. */
static bool copy_tables(sqlite3 *from, Db *to)
{
	static const char *const live[] = { "boot", "open_leases", "jobs" };
	static const char *const others[] = { "leases",	 "lease_gpus",	"totals", "marks",
					      "tickets", "acl_entries", "waiters" };
	bool whole = true;

	db_script(to, "DELETE FROM sqlite_sequence");
	if (!copy_rows(from, db_handle(to), "sqlite_sequence", ""))
		db_script(to, "DELETE FROM sqlite_sequence; INSERT INTO sqlite_sequence VALUES"
			      " ('leases', 0 + strftime('%s')), ('tickets', 0 + strftime('%s'))");
	for (size_t i = 0; i < G_N_ELEMENTS(live); i++)
		whole &= copy_rows(from, db_handle(to), live[i], "");
	for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
		if (!copy_rows(from, db_handle(to), others[i], ""))
			copy_rows(from, db_handle(to), others[i], "ORDER BY 1 DESC");
	return whole && !db_number(to, "SELECT count(*) FROM open_leases WHERE " BROKEN, "");
}

static bool build(const char *path, const char *fresh, bool *lost, GError **error)
{
	g_autoptr(Db) old = db_open(path, error), new = old ? db_open(fresh, error) : NULL;

	if (!new || !schema_upgrade(new, error))
		return false;
	if (db_number(old, "PRAGMA user_version", "") > db_number(new, "PRAGMA user_version", ""))
		return fail(error, ERROR_FAILED, "it is from a later release; upgrade gpuward");
	db_begin(new);
	*lost = !copy_tables(db_handle(old), new);
	db_script(new, "DELETE FROM open_leases WHERE " BROKEN ";"
		       "UPDATE leases SET ended_at = granted_at, end_reason = '" END_FAILED "'"
		       " WHERE ended_at IS NULL AND id NOT IN (SELECT lease FROM open_leases)");
	return db_commit(new, error);
}

/* The damaged file has its second name before it loses its first, so a crash leaves a ledger. */
static bool swap(const char *path, const char *fresh, const char *aside, GError **error)
{
	static const char *const companions[] = { "-wal", "-shm" };

	if (link(path, aside) < 0)
		return fail_errno(error, "cannot make %s", aside);
	for (size_t i = 0; i < G_N_ELEMENTS(companions); i++) {
		g_autofree char *from = g_strconcat(path, companions[i], NULL),
				*to = g_strconcat(aside, companions[i], NULL);

		if (rename(from, to) < 0 && errno != ENOENT)
			return fail_errno(error, "cannot make %s", to);
	}
	return rename(fresh, path) == 0 || fail_errno(error, "cannot replace it");
}

char *salvage_ledger(const char *path, bool must_be_whole, bool *lost, GError **error)
{
	g_autofree char *fresh = g_strconcat(path, ".new", NULL), *mark = db_damage_mark(path);
	g_autofree char *when = moment_format(g_get_real_time());
	g_autofree char *aside = g_strconcat(path, ".damaged-", when, NULL);

	unlink(fresh);
	if (build(path, fresh, lost, error) &&
	    (!*lost || !must_be_whole ||
	     fail(error, ERROR_FAILED,
		  "it has lost track of jobs that still run, whose GPUs would be given out twice; start the daemon when they have ended")) &&
	    swap(path, fresh, aside, error)) {
		unlink(mark);
		return g_steal_pointer(&aside);
	}
	unlink(fresh);
	fail_within(error, "the ledger %s is damaged", path);
	return NULL;
}
