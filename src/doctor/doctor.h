/* The examination of a host. docs/doctor.md describes its checks and its result. */
#pragma once

#include "base/json.h"

/* What `doctor --json` prints. Without `may_ask_daemon`, one that runs is another host's. */
json_t *doctor_examine(bool may_ask_daemon, GError **error);
