/* Just enough of HCL, and of the JSON that can stand for it, to look a setting up. */
#pragma once

#include "base/json.h"

/*
 * Adds the text's settings to an object, each under its blocks' names and its own with dots
 * between, as "client.enabled". A block or a list is there too, as "". It rejects nothing.
 */
void hcl_read(const char *text, json_t *settings);
