/* Takes what identifies a card out of a capture. */
#pragma once

#include "base/json.h"

/*
 * Replaces UUIDs, serial numbers, and AMD's card and hive ids, wherever they appear. Equal ones
 * stay equal and others stay apart, so the host reads as it did.
 */
void mask_capture(json_t *capture);
