/*
 * The ledger's past: reading it as stints, and folding old leases into totals. There may be
 * millions of rows, so each call does a small part, and holds no lock afterwards.
 *
 * Both walk the tables by id. An index on time would cost every lease its upkeep.
 */
#pragma once

#include "core/stint.h"
#include "ledger/ledger.h"

/* A reading of the stints that touch a period. Nothing may be folded while it lasts. */
typedef struct {
	gint64 since, until;
	gint64 now; /* when open leases and waits are taken to end */
	void (*visit)(Stint *stint, void *data);
	void *data;

	/* How far it has come; these start as zero. */
	enum { READING_TOTALS, READING_LEASES, READING_DONE } stage;
	gint64 last_id;
} Reading;

bool history_read(Ledger *ledger, Reading *reading, GError **error);

/* One pass over the oldest leases. */
typedef struct {
	gint64 before;	   /* leases that ended before this are folded */
	gint64 max_bytes;  /* and later ones too, while the ledger has more than this in use */
	gint64 max_totals; /* past this many, the oldest totals are dropped */

	/* How far it has come; these start as zero. */
	bool done;
	gint64 last_id, folded, dropped;
} Folding;

bool history_fold(Ledger *ledger, Folding *folding, GError **error);

/* Within a transaction: keeps the time that a waiter has waited in vain. */
void history_add_wait(Ledger *ledger, const Request *request, gint64 now);
