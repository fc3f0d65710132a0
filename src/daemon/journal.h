/* Logs each grant, refusal and end, and counts them for `status`. */
#pragma once

#include "core/lease.h"

typedef struct Journal Journal;

Journal *journal_new(void);
void journal_free(Journal *journal);

void journal_grant(Journal *journal, const Lease *lease);
void journal_end(Journal *journal, const Lease *lease);
void journal_refusal(Journal *journal, const Request *request, const GError *error);

json_t *journal_counters(const Journal *journal);
