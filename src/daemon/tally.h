/* Counts something that costs the daemon descriptors, so that no one user can use them all up. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

typedef struct Tally Tally;

/* `what` is a literal that names the things counted. */
Tally *tally_new(const char *what);
void tally_free(Tally *tally);

/* Fails with ERROR_LIMIT. */
bool tally_has_room(const Tally *tally, uid_t uid, GError **error);

void tally_add(Tally *tally, uid_t uid);
void tally_remove(Tally *tally, uid_t uid);
