/* The local agent's HTTP API. The calls block, and each thread has an Api of its own. */
#pragma once

#include "nomad/config.h"

typedef struct Api Api;

Api *api_new(const Config *config);
void api_free(Api *api);

/*
 * The Claim of this node's allocations. Unless `*index` is 0, it first waits up to `wait` seconds
 * for them to change from that. Sets the index that they are of. An error names the cure.
 */
GPtrArray *api_claims(Api *api, gint64 *index, int wait, GError **error);

/* The names of the namespaces that our token can see. */
json_t *api_namespaces(Api *api, GError **error);

/* After api_claims: whether there are no ACLs, so that what it did not list does not exist. */
bool api_hides_nothing(Api *api);
