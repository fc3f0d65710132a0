/*
 * What the daemon offers Nomad's plugin, which is told of each change; and the MPS daemons that
 * that names.
 */
#pragma once

#include "core/gpu.h"
#include "daemon/connection.h"

typedef struct Broker Broker;
typedef struct Bulletin Bulletin;

Bulletin *bulletin_new(Broker *broker);
void bulletin_free(Bulletin *bulletin);

/* Answers once the offers' digest is no longer `seen`, which may be NULL, or at `until`. */
void bulletin_answer(Bulletin *bulletin, Connection *connection, const char *seen, gint64 until);

/* The leases, the waiters or the GPUs have changed. */
void bulletin_review(Bulletin *bulletin);

bool bulletin_has_readers(const Bulletin *bulletin);

/* Whether a plugin is there, waiting or about to ask again. */
bool bulletin_is_followed(const Bulletin *bulletin);

/*
 * They hold until others are named, or the daemon ends. `daemons` is a list, as in the protocol;
 * NULL changes nothing.
 */
bool bulletin_set_mps(Bulletin *bulletin, json_t *daemons, GError **error);

/* After the policy has been applied. */
void bulletin_apply_mps(const Bulletin *bulletin, Gpu *gpu);
