/* Which GPUs Slurm has given a job on this node. Slurm tells only their numbers. */
#pragma once

#include "slurm/gres.h"

/* Runs one of Slurm's programs. Its output, or NULL. */
char *slurm_ask(const char *const *command, GError **error);

/* Where one is. A hook has no PATH. */
char *slurm_find_program(const char *name);

/*
 * From a Prolog's environment: "gpus", with the files of each, and for a share "shards" or
 * "percent", and what it is "out-of". NULL with no error for a job that has none.
 */
json_t *allotment_of_job(const char *job, const char *node, GError **error);
