/* The options that make a request, and the asking for a lease, which `run` and `acquire` share. */
#pragma once

#include "base/json.h"

/* As typed. */
typedef struct {
	const char *gpus, *time, *wait, *no_wait, *numbered;
} Asking;

/* clang-format off */
#define ASKING_OPTIONS(asking) \
	{ "gpus", 'n', "N|all", "How many GPUs (default 1)", &(asking).gpus }, \
	{ "time", 0, "DURATION", "End the lease after this long: 90s, 1h30m, 2d", &(asking).time }, \
	{ "wait", 0, "DURATION", "Wait at most this long (default: until served)", &(asking).wait }, \
	{ "no-wait", 0, NULL, "Fail at once if the GPUs are busy", &(asking).no_wait }, \
	{ "numbered", 0, NULL, "Never put UUIDs in CUDA_VISIBLE_DEVICES", &(asking).numbered }
/* clang-format on */

bool asking_is_empty(const Asking *asking);

/*
 * Sends the request with `operation`, says on stderr why it waits, and returns the grant. `command`
 * is what will run in the lease, or NULL. If that does not exist, we do not wait: the error is
 * exec_check's.
 */
json_t *asking_send(const Asking *asking, const char *operation, char **command, GError **error);
