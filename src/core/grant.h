/* What a lease means to a workload: device nodes and variables. Every front door renders this. */
#pragma once

#include "core/inventory.h"
#include "core/lease.h"

typedef struct {
	GPtrArray *nodes; /* Node, borrowed from the inventory: its GPUs' own, then the shared */
	json_t *env;	  /* name to value */
} Grant;

/*
 * `confined` says that the workload will be able to open these GPUs and no others, which changes
 * how CUDA numbers them. Fails if one of the lease's GPUs has left the host.
 */
Grant *grant_new(const Lease *lease, const Inventory *inventory, bool confined, GError **error);
void grant_free(Grant *grant);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Grant, grant_free)

/* "env", "nodes", and "unset": the inherited variables that would select other GPUs. */
json_t *grant_to_json(const Grant *grant);
