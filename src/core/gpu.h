/* A GPU: one leasable unit, with its attributes and its own device nodes. */
#pragma once

#include <sys/types.h>

#include "base/json.h"

typedef struct {
	char *path; /* as the workload opens it: "/dev/nvidia0" */
	dev_t device;
} Node;

Node *node_new(const char *path, dev_t device);
void node_free(Node *node);

/* A text that is not known is NULL, and a number UNKNOWN. */
typedef struct {
	char *id;
	unsigned index; /* in PCI order; no driver's number for the card */
	char *vendor, *name, *serial;
	char *driver_version, *compute_mode, *compute_capability, *display_mode;
	char *pci, *parent;
	gint64 memory_bytes, numa;
	GPtrArray *nodes; /* Node */
	char *fault;	  /* why it cannot be leased, and the cure; NULL while healthy */
} Gpu;

/* Until it is given its vendor's id, a GPU is known by its address. */
Gpu *gpu_new(const char *pci);
void gpu_free(Gpu *gpu);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Gpu, gpu_free)

bool gpu_id_is_address(const char *id);

/* Replaces one of a GPU's texts with a copy of `text`. */
void gpu_set(char **field, const char *text);

/* The GPU as `list` prints it. */
json_t *gpu_to_json(const Gpu *gpu);

/* The same with each node's device number, which is how a GPU passes between our processes. */
json_t *gpu_pack(const Gpu *gpu);
Gpu *gpu_unpack(const json_t *packed);
json_t *nodes_pack(const GPtrArray *nodes);
void nodes_unpack(json_t *packed, GPtrArray *nodes);
json_t *nodes_to_json(const GPtrArray *nodes);
