#include "ledger/history.h"

/* How many ids one call covers. */
enum { READ_AT_ONCE = 128, FOLD_AT_ONCE = 32 };

#define STINT_COLUMNS                                            \
	"uid, user, tenant, asker_uid, gpu, pci, part_of, name," \
	" asked_at, waited_until, granted_at, ended_at, held, measured, used, waited"

/* In these two, ?1 is the present. */
#define LEASES_AS_STINTS                                                                        \
	"SELECT uid, user, tenant, asker_uid, gpu, pci, part_of, name,"                         \
	" min(asked_at, granted_at), granted_at, granted_at, until, round(held),"               \
	" iif(watched > 0, round(held), 0), iif(watched > 0, round(held * busy / watched), 0)," \
	" max(granted_at - asked_at, 0) /"                                                      \
	"  (SELECT max(position) + 1 FROM lease_gpus WHERE lease = id)"
#define FROM_LEASES                                                                       \
	" FROM (SELECT *, (until - granted_at) * coalesce(millionths / 1e6, 1.0) AS held" \
	"  FROM (SELECT *, coalesce(ended_at, max(granted_at, ?1)) AS until FROM leases)" \
	"  CROSS JOIN lease_gpus ON lease = id)"
#define WAITERS_AS_STINTS                                              \
	"SELECT uid, user, tenant, asker_uid, NULL, NULL, NULL, NULL," \
	" asked_at, ?1, ?1, ?1, 0, 0, 0, ?1 - asked_at"

/* Stints are alike if they began on one day and ended on one day, as the index says. */
#define ADD_TO_TOTALS(stints)                                                                      \
	"INSERT INTO totals (" STINT_COLUMNS ") " stints                                           \
	" ON CONFLICT (granted_at / 86400000000, ended_at / 86400000000, user, coalesce(uid, -1)," \
	"  asker_uid, coalesce(tenant, ''), coalesce(gpu, '')) DO UPDATE SET"                      \
	" asked_at = min(asked_at, excluded.asked_at),"                                            \
	" waited_until = max(waited_until, excluded.waited_until),"                                \
	" granted_at = min(granted_at, excluded.granted_at),"                                      \
	" ended_at = max(ended_at, excluded.ended_at),"                                            \
	" held = held + excluded.held, measured = measured + excluded.measured,"                   \
	" used = used + excluded.used, waited = waited + excluded.waited"

static void visit(const Reading *reading, Row *row)
{
	enum { UID, USER, TENANT, ASKER_UID, GPU, PCI, PART_OF, NAME };
	enum { ASKED_AT = NAME + 1, WAITED_UNTIL, GRANTED_AT, ENDED_AT };
	enum { HELD = ENDED_AT + 1, MEASURED, USED, WAITED, OPEN_LEASE };
	Stint stint = {
		.open_lease = row_number(row, OPEN_LEASE),
		.uid = row_is_null(row, UID) ? NO_ACCOUNT : row_number(row, UID),
		.asker_uid = row_number(row, ASKER_UID),
		.user = row_text(row, USER),
		.tenant = row_text(row, TENANT),
		.gpu = { (char *)row_text(row, GPU), (char *)row_text(row, PCI),
			 (char *)row_text(row, PART_OF), (char *)row_text(row, NAME) },
		.asked_at = row_number(row, ASKED_AT),
		.waited_until = row_number(row, WAITED_UNTIL),
		.granted_at = row_number(row, GRANTED_AT),
		.ended_at = row_number(row, ENDED_AT),
		.amounts = { row_real(row, HELD), row_real(row, MEASURED), row_real(row, USED),
			     row_real(row, WAITED) },
	};

	reading->visit(&stint, reading->data);
}

static void read_totals(Ledger *ledger, Reading *reading)
{
	const gint64 first =
		db_number(ledger, "SELECT min(id) FROM totals WHERE id > ?", "I", reading->last_id);

	reading->last_id = first ? first + READ_AT_ONCE - 1 : 0;
	db_foreach(row, ledger,
		   "SELECT " STINT_COLUMNS ", 0 FROM totals"
		   " WHERE id BETWEEN ? AND ? AND ended_at >= ? AND asked_at < ?",
		   "IIII", first, reading->last_id, reading->since, reading->until)
		visit(reading, row);
	if (!first)
		reading->stage = READING_LEASES;
}

static gint64 next_lease(Ledger *ledger, gint64 after)
{
	return db_number(ledger, "SELECT min(id) FROM leases WHERE id > ?", "I", after);
}

/* Waiters are read with the last leases, so that one who is served meanwhile counts once. */
static void read_leases(Ledger *ledger, Reading *reading)
{
	const gint64 first = next_lease(ledger, reading->last_id);

	reading->last_id = first + READ_AT_ONCE - 1;
	if (first) {
		db_foreach(row, ledger,
			   LEASES_AS_STINTS ", iif(ended_at IS NULL, id, 0)" FROM_LEASES
					    " WHERE id BETWEEN ?2 AND ?3 AND until >= ?4"
					    " AND min(asked_at, granted_at) < ?5",
			   "IIIII", reading->now, first, reading->last_id, reading->since,
			   reading->until)
			visit(reading, row);
		return;
	}
	db_foreach(row, ledger, WAITERS_AS_STINTS ", 0 FROM waiters WHERE asked_at < ?1", "I",
		   reading->now)
		visit(reading, row);
	reading->stage = READING_DONE;
}

bool history_read(Ledger *ledger, Reading *reading, GError **error)
{
	if (reading->stage == READING_TOTALS)
		read_totals(ledger, reading);
	else if (reading->stage == READING_LEASES)
		read_leases(ledger, reading);
	return db_check(ledger, error);
}

void history_add_wait(Ledger *ledger, const Request *request, gint64 now)
{
	db_run(ledger,
	       ADD_TO_TOTALS(WAITERS_AS_STINTS
			     " FROM waiters"
			     " WHERE asker_uid = ?2 AND token = ?3 AND asked_at < ?1"),
	       "Ius", now, request->asker->uid, request->token);
}

static gint64 bytes_in_use(Ledger *ledger)
{
	return (db_number(ledger, "PRAGMA page_count", "") -
		db_number(ledger, "PRAGMA freelist_count", "")) *
	       db_number(ledger, "PRAGMA page_size", "");
}

/* An ACL entry that could not be removed needs its lease until it has been. */
#define FOLDABLE \
	" WHERE id BETWEEN ?2 AND ?3 AND ended_at < ?1 AND id NOT IN (SELECT lease FROM acl_entries)"

static bool fold_leases(Ledger *ledger, Folding *folding, gint64 first, gint64 before,
			GError **error)
{
	const gint64 last = first + FOLD_AT_ONCE - 1;
	const gint64 count = db_number(ledger, "SELECT count(*) FROM leases" FOLDABLE, "III",
				       before, first, last);

	folding->last_id = last;
	if (count == 0)
		return db_check(ledger, error);
	db_begin(ledger);
	db_run(ledger, ADD_TO_TOTALS(LEASES_AS_STINTS FROM_LEASES FOLDABLE), "III", before, first,
	       last);
	db_run(ledger, "DELETE FROM lease_gpus WHERE lease IN (SELECT id FROM leases" FOLDABLE ")",
	       "III", before, first, last);
	db_run(ledger, "DELETE FROM leases" FOLDABLE, "III", before, first, last);
	if (!db_commit(ledger, error))
		return false;
	folding->folded += count;
	return true;
}

/* Totals go only from the start, so their ids have no gaps. */
static gint64 count_totals(Ledger *ledger)
{
	return db_number(ledger,
			 "SELECT (SELECT max(id) FROM totals) - (SELECT min(id) FROM totals) + 1",
			 "");
}

static bool drop_totals(Ledger *ledger, Folding *folding, gint64 count, GError **error)
{
	db_run(ledger, "DELETE FROM totals WHERE id < (SELECT min(id) FROM totals) + ?", "I",
	       count);
	if (!db_check(ledger, error))
		return false;
	folding->dropped += count;
	return true;
}

bool history_fold(Ledger *ledger, Folding *folding, GError **error)
{
	const gint64 excess = count_totals(ledger) - folding->max_totals;

	if (excess > 0)
		return drop_totals(ledger, folding, MIN(excess, FOLD_AT_ONCE), error);
	const gint64 before = bytes_in_use(ledger) > folding->max_bytes ? FOREVER : folding->before;

	/* Ids are given in the order of time, so none that follows these has ended early enough. */
	folding->done = !db_number(
		ledger,
		"SELECT min(granted_at) < ? FROM (SELECT granted_at FROM leases WHERE id > ? ORDER BY id LIMIT ?)",
		"IIu", before, folding->last_id, FOLD_AT_ONCE);
	return folding->done ? db_check(ledger, error)
			     : fold_leases(ledger, folding, next_lease(ledger, folding->last_id),
					   before, error);
}
