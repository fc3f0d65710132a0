#include "ledger/schema.h"

#define APPLICATION_ID 0x47505557 /* "GPUW" */

/*
 * Step N takes a ledger from version N to N + 1. A step that has been released is never changed.
 * docs/ledger.md explains the columns.
 */
static const char *const steps[] = {
	"CREATE TABLE boot (id TEXT NOT NULL);"

	"CREATE TABLE leases ("
	" id INTEGER PRIMARY KEY AUTOINCREMENT,"
	" uid INTEGER, user TEXT NOT NULL, tenant TEXT, asker_uid INTEGER NOT NULL,"
	" asker TEXT NOT NULL, holder TEXT NOT NULL, request TEXT NOT NULL,"
	" asked_at INTEGER NOT NULL, granted_at INTEGER NOT NULL,"
	" ended_at INTEGER, end_reason TEXT);"
	"INSERT INTO sqlite_sequence VALUES ('leases', 0);"

	"CREATE TABLE lease_gpus ("
	" lease INTEGER NOT NULL, position INTEGER NOT NULL, "
	" gpu TEXT NOT NULL, pci TEXT, part_of TEXT, name TEXT,"
	" PRIMARY KEY (lease, position)) WITHOUT ROWID;"

	"CREATE TABLE marks ("
	" kind TEXT NOT NULL, gpu TEXT NOT NULL, pci TEXT, part_of TEXT,"
	" reason TEXT, since INTEGER NOT NULL, UNIQUE (kind, gpu));"

	"CREATE TABLE open_leases ("
	" lease INTEGER PRIMARY KEY, token TEXT NOT NULL,"
	" pid INTEGER NOT NULL, started INTEGER NOT NULL, deadline INTEGER, kill_at INTEGER);"

	"CREATE TABLE jobs ("
	" lease INTEGER NOT NULL, name TEXT NOT NULL,"
	" pid INTEGER NOT NULL, started INTEGER NOT NULL, cgroup TEXT, cgroup_id INTEGER NOT NULL,"
	" PRIMARY KEY (lease, name)) WITHOUT ROWID;"

	"CREATE TABLE acl_entries ("
	" lease INTEGER NOT NULL, node TEXT NOT NULL, uid INTEGER NOT NULL,"
	" PRIMARY KEY (lease, node, uid)) WITHOUT ROWID;"

	"CREATE TABLE waiters ("
	" token TEXT NOT NULL,"
	" uid INTEGER, user TEXT NOT NULL, tenant TEXT, asker_uid INTEGER NOT NULL,"
	" asker TEXT NOT NULL, holder TEXT NOT NULL, request TEXT NOT NULL,"
	" asked_at INTEGER NOT NULL, pid INTEGER NOT NULL, started INTEGER NOT NULL,"
	" UNIQUE (asker_uid, token));",

	"ALTER TABLE leases ADD COLUMN compute_percent INTEGER;"
	"ALTER TABLE leases ADD COLUMN note TEXT;"
	"CREATE INDEX noted_leases ON leases (ended_at) WHERE note IS NOT NULL;"
	"ALTER TABLE lease_gpus ADD COLUMN memory_bytes INTEGER;"
	"ALTER TABLE lease_gpus ADD COLUMN millionths INTEGER;"
	"ALTER TABLE open_leases ADD COLUMN mps TEXT;",

	"ALTER TABLE leases ADD COLUMN details TEXT;"
	"ALTER TABLE waiters ADD COLUMN details TEXT;"
	"ALTER TABLE jobs ADD COLUMN layout TEXT;"

	"CREATE TABLE tickets ("
	" id INTEGER PRIMARY KEY AUTOINCREMENT, secret TEXT NOT NULL UNIQUE, token TEXT NOT NULL,"
	" uid INTEGER, user TEXT NOT NULL, tenant TEXT, asker_uid INTEGER NOT NULL,"
	" asker TEXT NOT NULL, holder TEXT NOT NULL, request TEXT NOT NULL,"
	" asked_at INTEGER NOT NULL, details TEXT, pid INTEGER NOT NULL, started INTEGER NOT NULL,"
	" wait INTEGER NOT NULL, standing INTEGER NOT NULL, cdi INTEGER NOT NULL, home TEXT,"
	" UNIQUE (asker_uid, token));",

	"ALTER TABLE leases ADD COLUMN watched INTEGER;"
	"ALTER TABLE leases ADD COLUMN busy INTEGER;"

	"CREATE TABLE totals ("
	" id INTEGER PRIMARY KEY, uid INTEGER, user TEXT NOT NULL, tenant TEXT,"
	" asker_uid INTEGER NOT NULL, gpu TEXT, pci TEXT, part_of TEXT, name TEXT,"
	" asked_at INTEGER NOT NULL, waited_until INTEGER NOT NULL,"
	" granted_at INTEGER NOT NULL, ended_at INTEGER NOT NULL,"
	" held INTEGER NOT NULL, measured INTEGER NOT NULL, used INTEGER NOT NULL,"
	" waited INTEGER NOT NULL);"
	"CREATE UNIQUE INDEX like_totals ON totals ("
	" granted_at / 86400000000, ended_at / 86400000000, user, coalesce(uid, -1), asker_uid,"
	" coalesce(tenant, ''), coalesce(gpu, ''));",
};

bool schema_upgrade(Db *db, GError **error)
{
	const gint64 latest = G_N_ELEMENTS(steps),
		     version = db_number(db, "PRAGMA user_version", "");
	const bool ours = db_number(db, "PRAGMA application_id", "") == APPLICATION_ID;
	const bool empty = db_number(db, "SELECT count(*) FROM sqlite_master", "") == 0;

	if (!db_check(db, error))
		return false;
	if ((!ours && !empty) || version < 0)
		return fail(error, ERROR_FAILED, "the ledger is some other program's database");
	if (version > latest)
		return fail(error, ERROR_FAILED,
			    "the ledger has version %d and this release knows %d; upgrade gpuward",
			    (int)version, (int)latest);
	if (version == latest)
		return true;
	g_autofree char *stamp =
		g_strdup_printf("PRAGMA application_id = %d; PRAGMA user_version = %d",
				APPLICATION_ID, (int)latest);

	/* A lease changes a dozen pages, and a commit writes each of them whole. */
	if (empty)
		db_script(db, "PRAGMA page_size = 1024");
	db_begin(db);
	for (gint64 step = version; step < latest; step++)
		db_script(db, steps[step]);
	db_script(db, stamp);
	return db_commit(db, error);
}
