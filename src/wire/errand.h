/* A question for the daemon, put by a thread, so that a program's loop never waits for the answer.
 */
#pragma once

#include "base/json.h"

typedef struct Errand Errand;

/* It may block. It need not fill the error. */
typedef json_t *(*ErrandWork)(json_t *message, GError **error);

/* Takes the message. An errand cannot be called off; the program may exit under it. */
Errand *errand_start(ErrandWork work, json_t *message);

/* Becomes readable when the work is done. -1 for NULL, which poll(2) passes over. */
int errand_fd(const Errand *errand);

/* The work's result. Frees the errand, and sets *errand to NULL. */
json_t *errand_finish(Errand **errand, GError **error);
