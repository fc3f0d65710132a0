/* The plugin's block in the agent's configuration. docs/nomad.md has the keys. */
#pragma once

#include "base/json.h"

/* It never changes, so any thread may read it. Texts may be NULL, and point into `json`. */
typedef struct {
	json_t *json;
	bool enabled;
	gint64 period;
	json_t *ignored_ids, *vendors, *group_labels; /* lists, or NULL; no vendors means all */
	json_t *mps; /* as the daemon takes it; NULL unless NVIDIA's GPUs are ours */

	const char *address, *token, *token_file, *ca_file, *cert_file, *key_file;
} Config;

/* As the JSON of a ConfigSchema message. */
json_t *config_schema(void);

/*
 * With no bytes, the defaults. Under NVIDIA's plugin's name, it serves only their GPUs by default.
 */
Config *config_read(const void *msgpack, size_t size, bool as_nvidia, GError **error);
void config_free(Config *config);

bool config_serves(const Config *config, const char *vendor);
