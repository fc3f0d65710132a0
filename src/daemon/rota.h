/*
 * Work that takes turns by user. Each pass of the main loop does one piece, so however much one
 * user has queued, another's next piece waits for at most one of those.
 */
#pragma once

#include <sys/types.h>

#include "base/watch.h"

typedef struct Rota Rota;

Rota *rota_new(Callback work);
void rota_free(Rota *rota); /* forgets what is queued */

/* `work` gets the piece after that user's earlier ones. It must live until then. */
void rota_add(Rota *rota, uid_t uid, void *piece);
