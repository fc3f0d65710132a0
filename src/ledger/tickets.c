/*
 * Tickets. A container needs its own after a power cut, so what makes one valid or void is synced.
 */
#include "base/array.h"
#include "base/text.h"
#include "ledger/entry.h"

#define SELECT_TICKETS                                                                 \
	"SELECT " ENTRY_COLUMNS ", id, secret, wait, standing, cdi, home FROM tickets" \
	" WHERE holder = 'container'"

static Entry *read_ticket(Row *row)
{
	enum { ID = AFTER_ENTRY, SECRET, WAIT, STANDING, CDI, HOME };
	Entry *entry = entry_read(row);
	const Ticket ticket = {
		.id = row_number(row, ID),
		.secret = g_strdup(row_text(row, SECRET)),
		.request = g_steal_pointer(&entry->request),
		.wait = row_number(row, WAIT),
		.standing = row_number(row, STANDING),
		.through_cdi = row_number(row, CDI),
		.home = g_strdup(row_text(row, HOME)),
	};

	ticket.request->container->ticket = ticket.id;
	entry->ticket = g_memdup2(&ticket, sizeof(ticket));
	return entry;
}

static bool find_earlier(Ledger *ledger, Ticket *ticket)
{
	db_foreach(row, ledger, "SELECT id, secret FROM tickets WHERE asker_uid = ? AND token = ?",
		   "us", ticket->request->asker->uid, ticket->request->token) {
		ticket->id = row_number(row, 0);
		text_set(&ticket->secret, row_text(row, 1));
	}
	return ticket->id;
}

bool ledger_add_ticket(Ledger *ledger, Ticket *ticket, ProcessId asker, GError **error)
{
	const Request *request = ticket->request;
	g_auto(RequestTexts) texts = request_texts(request);

	if (find_earlier(ledger, ticket))
		return db_check(ledger, error);
	if (db_number(ledger, "SELECT count(*) FROM tickets WHERE asker_uid = ?", "u",
		      request->asker->uid) >= TICKETS_PER_USER)
		return fail(
			error, ERROR_LIMIT,
			"a user may have %d tickets; remove some containers, or see 'gpuward ticket --list'",
			TICKETS_PER_USER);
	db_run(ledger,
	       "INSERT INTO tickets (" ENTRY_COLUMNS ", secret, wait, standing, cdi)"
	       " VALUES (" REQUEST_VALUES ", ?, ?, ?, ?, ?, ?, ?)",
	       REQUEST_TYPES "suIsIuu", REQUEST_ARGUMENTS(request, texts), request->token,
	       asker.pid, asker.started, ticket->secret, ticket->wait, ticket->standing,
	       ticket->through_cdi);
	ticket->id = db_last_id(ledger);
	return ticket->standing ? db_sync(ledger, error) : db_check(ledger, error);
}

bool ledger_update_ticket(Ledger *ledger, const Ticket *ticket, GError **error)
{
	g_auto(RequestTexts) texts = request_texts(ticket->request);

	db_run(ledger, "UPDATE tickets SET request = ?, details = ?, home = ? WHERE id = ?", "sssI",
	       texts.terms, texts.details, ticket->home, ticket->id);
	return db_sync(ledger, error);
}

bool ledger_remove_ticket(Ledger *ledger, const Ticket *ticket, GError **error)
{
	db_run(ledger, "DELETE FROM tickets WHERE id = ?", "I", ticket->id);
	return ticket->standing ? db_sync(ledger, error) : db_check(ledger, error);
}

static Ticket *find(Ledger *ledger, gint64 id, const char *secret, GError **error)
{
	g_autoptr(Ticket) ticket = NULL;

	db_foreach(row, ledger, SELECT_TICKETS " AND (id = ? OR secret = ?)", "Is", id, secret) {
		Entry *entry = read_ticket(row);

		ticket = g_steal_pointer(&entry->ticket);
		entry_free(entry);
	}
	if (!db_check(ledger, error))
		return NULL;
	if (!ticket && secret)
		fail(error, ERROR_NOT_FOUND,
		     "its ticket has been revoked, or has ended; get a new one with 'gpuward container' or 'gpuward ticket'");
	else if (!ticket)
		fail(error, ERROR_NOT_FOUND,
		     "there is no such ticket; see 'gpuward ticket --list'");
	return g_steal_pointer(&ticket);
}

Ticket *ledger_ticket(Ledger *ledger, gint64 id, GError **error)
{
	return find(ledger, id, NULL, error);
}

Ticket *ledger_ticket_by_secret(Ledger *ledger, const char *secret, GError **error)
{
	return find(ledger, 0, secret, error);
}

GPtrArray *ledger_tickets(Ledger *ledger, GError **error)
{
	g_autoptr(GPtrArray) entries = array_new(entry_free);

	db_foreach(row, ledger, SELECT_TICKETS " ORDER BY id", "")
		g_ptr_array_add(entries, read_ticket(row));
	return db_check(ledger, error) ? g_steal_pointer(&entries) : NULL;
}

bool ledger_has_tickets(Ledger *ledger)
{
	const bool has = db_number(ledger, "SELECT 1 FROM tickets", "");

	return db_check(ledger, NULL) && has;
}
