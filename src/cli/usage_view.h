/* A report of usage, for people and for spreadsheets. */
#pragma once

#include "base/json.h"

/* `period` says in words what it covers. */
void usage_print_table(const json_t *report, const char *period);

void usage_print_csv(const json_t *report);
