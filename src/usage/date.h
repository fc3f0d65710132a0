/* Dates as people type them, in this process's time zone. docs/usage.md lists the forms. */
#pragma once

#include <time.h>

#include "base/error.h"

/* A day, a month or the like lasts until the next one starts. A moment ends as it starts. */
typedef struct {
	time_t start, end;
	bool ago;  /* it was given as a length of time before now */
	int reach; /* if it recurs, as "monday" does: how many days ahead its next one may be meant
		    */
} Date;

/* Fails with ERROR_INVALID. */
bool date_parse(const char *text, time_t now, Date *date, GError **error);
