/*
 * GPUs that a scheduler has picked for one of its tasks. The task is the scheduler's to confine and
 * to end.
 */
#pragma once

#include "base/json.h"
#include "core/person.h"

typedef struct {
	GPtrArray *gpus; /* ids */
	json_t *task;	 /* what the scheduler calls it */
	Person *runner;
	json_t *inquiry; /* how Slurm is asked whether it still runs: "squeue", "conf" and "node" */
	bool contained;	 /* it has a /dev and mounts of its own */
	bool privileged; /* and yet sees every GPU */
	bool running;	 /* nothing can hold it back any more; not stored */
} Assignment;

json_t *assignment_pack(const Assignment *assignment);

/* Whatever is missing or damaged has its default. */
Assignment *assignment_unpack(const json_t *packed);

void assignment_free(Assignment *assignment);
