/*
 * Keeps the fence as the policy and the GPUs call for, and knows who has a pass. It notes passes
 * while the fence is down too, so that raising it locks out no one who has a lease.
 */
#pragma once

#include "base/json.h"

typedef struct Broker Broker;
typedef struct Gate Gate;

Gate *gate_new(Broker *broker);

/* Leaves the fence as it is, for the next daemon. */
void gate_free(Gate *gate);

/*
 * The GPUs have changed, or the policy has. A fence that was taken down by hand stays down until
 * there is a `new_policy`.
 */
void gate_review(Gate *gate, bool new_policy);

/* Lets a cgroup and those below it open these nodes, in the place of any before. */
bool gate_admit(Gate *gate, gint64 cgroup, const GPtrArray *nodes, GError **error);
void gate_dismiss(Gate *gate, gint64 cgroup);

/* A job's cgroup may open any, since its own filter keeps it in. It can have both kinds of pass. */
bool gate_admit_job(Gate *gate, gint64 cgroup, GError **error);
void gate_dismiss_job(Gate *gate, gint64 cgroup);

/* Whether the policy asks for a fence, and this daemon could have one. */
bool gate_is_wanted(const Gate *gate);

/* Whether the kernel says that the fence stands. */
bool gate_is_shut(const Gate *gate);

/* "fence" in `status`. */
json_t *gate_to_json(const Gate *gate);
