/*
 * What a container is given, in the form of CDI's "containerEdits". An engine applies them from a
 * spec, or gpuward-runtime does to the bundle.
 */
#pragma once

#include "core/grant.h"
#include "host/host.h"

#define NVIDIA_VARIABLE "NVIDIA_VISIBLE_DEVICES"

bool edits_can_have(const Host *host, const Node *node);

/* As root, makes their links in /dev/char; see char_link.h. */
void edits_link_nodes(const Host *host, const GPtrArray *nodes, json_t *warnings);

/* Those of these nodes that exist. Without numbers, the engine looks them up at each start. */
json_t *edits_list_nodes(const Host *host, const GPtrArray *nodes, bool with_numbers);

/*
 * What these GPUs need besides their nodes: for NVIDIA's, the driver's libraries, unless NVIDIA's
 * runtime is to add those. `warnings` gets what is amiss, each with its cure.
 */
json_t *edits_for_drivers(const Host *host, const GPtrArray *gpus, bool nvidia_runtime,
			  json_t *warnings);

/* The mounts of a share under MPS; for any other lease, none. */
void edits_add_mps(json_t *edits, const Lease *lease);

/* All of a grant to a container. */
json_t *edits_for_grant(const Host *host, const Lease *lease, const Grant *grant, json_t *warnings);
