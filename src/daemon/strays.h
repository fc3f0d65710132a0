/*
 * Processes that are on a GPU without its lease: named, steered around, and ended if the policy
 * says so.
 */
#pragma once

#include "daemon/census.h"

typedef struct Strays Strays;

Strays *strays_new(Broker *broker);
void strays_free(Strays *strays);

/* These are all that a reading has shown on the GPU. */
void strays_note(Strays *strays, const Gpu *gpu, const GPtrArray *occupants);

/* After the GPUs or the policy have changed: sets each GPU's `has_stray`. */
void strays_review(Strays *strays);

/* Whether the policy has something in store for any of them. */
bool strays_are_pending(const Strays *strays);

/* The GPUs on which that process is one, borrowed. */
GPtrArray *strays_gpus_of(const Strays *strays, const Process *process);

/* It has a lease now. */
void strays_forget(Strays *strays, const Process *process);

/* Those on the visible GPUs, as `status` prints them. */
json_t *strays_to_json(const Strays *strays, const GPtrArray *visible);

/* Adds a warning for each GPU of the lease that has one. */
void strays_warn(const Strays *strays, const Lease *lease, json_t *warnings);
