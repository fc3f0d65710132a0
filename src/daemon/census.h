/* Who is on each GPU, by its last reading: which lease each process is in, and which are strays. */
#pragma once

#include "core/lease.h"
#include "host/process.h"

typedef struct Broker Broker;
typedef struct Census Census;

/* A process on one GPU. */
typedef struct {
	ProcessId id;
	Person *user;
	char *command;
	gint64 bytes, work; /* or UNKNOWN */
	gint64 lease;	    /* or 0 */
	bool stray;	    /* it has no lease, and is no part of the system's plumbing */
	bool visiting;	    /* it has one on another GPU */
	bool proven;	    /* it has one of the GPU's nodes open */
} Occupant;

Census *census_new(Broker *broker);
void census_free(Census *census);

/* As the gauge reports them. Either may be NULL. */
void census_take(Census *census, const Gpu *gpu, const json_t *readings, json_t *uses);

/* "pid", "uid", "user", "command" and "memory-bytes". */
json_t *occupant_to_json(const Occupant *occupant);
Occupant *occupant_copy(const Occupant *occupant);
void occupant_free(Occupant *occupant);

/* A GPU's "processes" in `status`. */
json_t *census_show(const Census *census, const Gpu *gpu);

/* What a lease's processes have of the GPU with this id, or UNKNOWN. */
gint64 census_memory(const Census *census, const Lease *lease, const char *gpu);

/* UNKNOWN unless each of its GPUs has been read of late. */
gint64 census_idleness(const Census *census, const Lease *lease);
