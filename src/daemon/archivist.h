/*
 * Looks after the history: answers questions about it, and folds its oldest leases into totals.
 *
 * Either can take seconds, so it is done in short steps, whenever the loop has nothing else to do.
 * A child could not do it: SQLite would take the locks that it remembers from before the fork for
 * the child's own. With no work left there is no timer.
 */
#pragma once

#include "daemon/audit.h"
#include "daemon/connection.h"

typedef struct Archivist Archivist;

Archivist *archivist_new(Broker *broker);
void archivist_free(Archivist *archivist);

/* A lease or the policy has changed. */
void archivist_review(Archivist *archivist);

/* Holds the connection, and answers it in its turn. Fails with ERROR_LIMIT. */
bool archivist_answer(Archivist *archivist, Connection *connection, const Question *question,
		      GError **error);
