/* Opening the ledger, and its leases and waiters. */
#include "ledger/ledger.h"

#include "base/array.h"
#include "ledger/entry.h"
#include "ledger/history.h"
#include "ledger/schema.h"

/*
 * Commits are not synced one by one: they survive any crash of ours, and leases do not survive a
 * power cut anyway. The log is synced at least this often, in pages, so fewer leases than this can
 * be lost with it, and a new boot skips as many ids.
 */
#define UNSYNCED_PAGES 1000

static bool enter_boot(Db *db, const char *boot_id, gint64 went_down, GError **error)
{
	if (db_number(db, "SELECT count(*) FROM boot WHERE id = ?", "s", boot_id))
		return db_check(db, error);
	db_begin(db);
	db_run(db,
	       "UPDATE leases SET ended_at = max(granted_at, ?), end_reason = '" END_REBOOT "'"
	       " WHERE id IN (SELECT lease FROM open_leases)",
	       "I", went_down);
	db_run(db, "UPDATE sqlite_sequence SET seq = seq + ? WHERE EXISTS (SELECT * FROM boot)",
	       "u", UNSYNCED_PAGES);
	db_script(db, "DELETE FROM open_leases; DELETE FROM jobs; DELETE FROM waiters;"
		      "UPDATE tickets SET pid = 0; DELETE FROM boot");
	db_run(db, "INSERT INTO boot VALUES (?)", "s", boot_id);
	if (!db_commit(db, error))
		return false;
	return db_sync(db, error);
}

Ledger *ledger_open(const char *path, const char *boot_id, gint64 went_down, GError **error)
{
	g_autoptr(Db) db = db_open(path, error);

	if (!db || !schema_upgrade(db, error))
		return NULL;
	db_script(db, "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
		      "PRAGMA cache_size = -256;"
		      "PRAGMA wal_autocheckpoint = " G_STRINGIFY(UNSYNCED_PAGES));
	return enter_boot(db, boot_id, went_down, error) ? g_steal_pointer(&db) : NULL;
}

void ledger_close(Ledger *ledger)
{
	db_close(ledger);
}

bool ledger_add_waiter(Ledger *ledger, const Request *request, ProcessId asker, GError **error)
{
	g_auto(RequestTexts) texts = request_texts(request);

	db_run(ledger,
	       "INSERT OR REPLACE INTO waiters (" ENTRY_COLUMNS ") VALUES (" REQUEST_VALUES
	       ", ?, ?, ?)",
	       REQUEST_TYPES "suI", REQUEST_ARGUMENTS(request, texts), request->token, asker.pid,
	       asker.started);
	return db_check(ledger, error);
}

static void delete_waiter(Ledger *ledger, const Request *request)
{
	db_run(ledger, "DELETE FROM waiters WHERE asker_uid = ? AND token = ?", "us",
	       request->asker->uid, request->token);
}

bool ledger_remove_waiter(Ledger *ledger, const Request *request, GError **error)
{
	db_begin(ledger);
	history_add_wait(ledger, request, g_get_real_time());
	delete_waiter(ledger, request);
	return db_commit(ledger, error);
}

GPtrArray *ledger_waiters(Ledger *ledger, GError **error)
{
	g_autoptr(GPtrArray) entries = array_new(entry_free);

	db_foreach(row, ledger, "SELECT " ENTRY_COLUMNS " FROM waiters ORDER BY rowid", "")
		g_ptr_array_add(entries, entry_read(row));
	return db_check(ledger, error) ? g_steal_pointer(&entries) : NULL;
}

static void put_open_lease(Ledger *ledger, const Lease *lease, ProcessId asker)
{
	g_autoptr(json_t) seat = lease->seat ? seat_pack(lease->seat) : NULL;
	g_autofree char *mps = seat ? json_dumps(seat, JSON_COMPACT) : NULL;

	db_run(ledger,
	       "INSERT OR REPLACE INTO open_leases (lease, token, pid, started, deadline, kill_at, mps)"
	       " VALUES (?1, ?2, ?3, ?4, nullif(?5, ?7), nullif(?6, ?7), ?8)",
	       "IsuIIIIs", lease->id, lease->request->token, asker.pid, asker.started,
	       lease->deadline, lease->kill_at, FOREVER, mps);
}

static void put_gpu(Ledger *ledger, const Lease *lease, unsigned position)
{
	const GpuRef *gpu = lease->gpus->pdata[position];
	const Share share = lease->shares ? lease->shares[position] : (Share){ MEMORY_ANY };

	db_run(ledger,
	       "INSERT INTO lease_gpus (lease, position, gpu, pci, part_of, name, memory_bytes, millionths)"
	       " VALUES (?, ?, ?, ?, ?, ?, nullif(?, ?), nullif(?, 0))",
	       "IussssIII", lease->id, position, gpu->id, gpu->pci, gpu->part_of, gpu->name,
	       share.memory, MEMORY_ANY, share.weight);
}

bool ledger_add_lease(Ledger *ledger, Lease *lease, ProcessId asker, GError **error)
{
	const Request *request = lease->request;
	g_auto(RequestTexts) texts = request_texts(request);

	db_begin(ledger);
	db_run(ledger,
	       "INSERT INTO leases (" REQUEST_COLUMNS ", granted_at, compute_percent)"
	       " VALUES (" REQUEST_VALUES ", ?, nullif(?, 0))",
	       REQUEST_TYPES "Iu", REQUEST_ARGUMENTS(request, texts), lease->granted_at,
	       lease->compute);
	lease->id = db_last_id(ledger);
	for (unsigned position = 0; position < lease->gpus->len; position++)
		put_gpu(ledger, lease, position);
	put_open_lease(ledger, lease, asker);
	delete_waiter(ledger, request);
	return db_commit(ledger, error);
}

bool ledger_update_lease(Ledger *ledger, const Lease *lease, ProcessId asker, GError **error)
{
	g_auto(RequestTexts) texts = request_texts(lease->request);

	db_begin(ledger);
	put_open_lease(ledger, lease, asker);
	db_run(ledger,
	       "UPDATE leases SET end_reason = ?, note = ?, request = ?, details = ?,"
	       " watched = ?, busy = ? WHERE id = ?",
	       "ssssIII", lease->end_reason, lease->note, texts.terms, texts.details,
	       lease->effort.watched, lease->effort.busy, lease->id);
	return db_commit(ledger, error);
}

bool ledger_end_lease(Ledger *ledger, const Lease *lease, gint64 ended_at, GError **error)
{
	db_begin(ledger);
	db_run(ledger,
	       "UPDATE leases SET ended_at = max(granted_at, ?), end_reason = ?,"
	       " watched = ?, busy = ? WHERE id = ?",
	       "IsIII", ended_at, lease->end_reason, lease->effort.watched, lease->effort.busy,
	       lease->id);
	db_run(ledger, "DELETE FROM open_leases WHERE lease = ?", "I", lease->id);
	db_run(ledger, "DELETE FROM jobs WHERE lease = ?", "I", lease->id);
	return db_commit(ledger, error);
}

static void read_gpu(Lease *lease, Row *row)
{
	enum { ID, PCI, PART_OF, NAME, MEMORY, WEIGHT };

	g_ptr_array_add(lease->gpus, gpu_ref_new(row_text(row, ID), row_text(row, PCI),
						 row_text(row, PART_OF), row_text(row, NAME)));
	if (!lease->request->shared)
		return;
	lease->shares = g_renew(Share, lease->shares, lease->gpus->len);
	lease->shares[lease->gpus->len - 1] =
		(Share){ row_number(row, MEMORY) ?: MEMORY_ANY, row_number(row, WEIGHT), UNKNOWN };
}

static Entry *read_lease(Ledger *ledger, Row *row)
{
	enum { ID = AFTER_ENTRY, GRANTED_AT, DEADLINE, KILL_AT, END_REASON, COMPUTE, NOTE, MPS };
	enum { WATCHED = MPS + 1, BUSY };
	g_autoptr(json_t) seat = json_loads(row_text(row, MPS) ?: "", 0, NULL);
	Entry *entry = entry_read(row);
	Lease *lease = lease_new(g_steal_pointer(&entry->request), (Now){ 0 });

	lease->id = row_number(row, ID);
	lease->granted_at = row_number(row, GRANTED_AT);
	lease->deadline = row_number(row, DEADLINE) ?: FOREVER;
	lease->kill_at = row_number(row, KILL_AT) ?: FOREVER;
	lease->end_reason = g_strdup(row_text(row, END_REASON));
	lease->compute = row_number(row, COMPUTE);
	lease->note = g_strdup(row_text(row, NOTE));
	lease->effort = (Effort){ row_number(row, WATCHED), row_number(row, BUSY) };
	db_foreach(gpu, ledger,
		   "SELECT gpu, pci, part_of, name, memory_bytes, millionths FROM lease_gpus"
		   " WHERE lease = ? ORDER BY position",
		   "I", lease->id)
		read_gpu(lease, gpu);
	lease->seat = lease->shares ? seat_unpack(seat) : NULL;
	entry->lease = lease;
	return entry;
}

GPtrArray *ledger_open_leases(Ledger *ledger, GError **error)
{
	g_autoptr(GPtrArray) entries = array_new(entry_free);

	db_foreach(row, ledger,
		   "SELECT " ENTRY_COLUMNS ", id, granted_at, deadline, kill_at, end_reason,"
		   " compute_percent, note, mps, watched, busy"
		   " FROM open_leases CROSS JOIN leases ON id = lease ORDER BY lease",
		   "")
		g_ptr_array_add(entries, read_lease(ledger, row));
	return db_check(ledger, error) ? g_steal_pointer(&entries) : NULL;
}

char *ledger_end_reason(Ledger *ledger, gint64 lease)
{
	char *reason = NULL;

	db_foreach(row, ledger,
		   "SELECT end_reason || coalesce(': ' || note, '') FROM leases WHERE id = ?", "I",
		   lease)
		reason = g_strdup(row_text(row, 0));
	db_check(ledger, NULL);
	return reason;
}

json_t *ledger_noted_ends(Ledger *ledger, uid_t viewer, gint64 since)
{
	enum { ID, OWNER, REASON, ENDED_AT, NOTE, MOST = 10 };
	json_t *ends = json_array();

	db_foreach(row, ledger,
		   "SELECT id, user, end_reason, ended_at, note FROM leases"
		   " WHERE note IS NOT NULL AND ended_at >= ?1 AND ?2 IN (0, uid, asker_uid)"
		   " ORDER BY ended_at DESC LIMIT ?3",
		   "Iuu", since, viewer, MOST)
		json_array_append_new(
			ends,
			json_pack("{s:o, s:o, s:o, s:o, s:o}", "id", json_text(row_text(row, ID)),
				  "user", json_text(row_text(row, OWNER)), "reason",
				  json_text(row_text(row, REASON)), "at",
				  json_text_take(moment_format(row_number(row, ENDED_AT))), "note",
				  json_text(row_text(row, NOTE))));
	db_check(ledger, NULL);
	return ends;
}
