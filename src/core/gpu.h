/* A GPU: one leasable unit (a card, or a part of one), with its attributes and device nodes. */
#pragma once

#include <sys/types.h>

#include "base/json.h"

#define VENDOR_NVIDIA "NVIDIA"
#define VENDOR_AMD "AMD"
#define VENDOR_INTEL "Intel"

typedef struct {
	char *path; /* as the workload opens it: "/dev/nvidia0" */
	dev_t device;
} Node;

Node *node_new(const char *path, dev_t device);
void node_free(Node *node);
bool nodes_have(const GPtrArray *nodes, const char *path);
void nodes_add(GPtrArray *set, const GPtrArray *nodes); /* borrows those that it lacks */
json_t *nodes_to_json(const GPtrArray *nodes);

typedef enum { SHARING_NONE, SHARING_MPS, SHARING_TIME_SLICE } SharingMode;

/* A text that is not known is NULL, and a number UNKNOWN. */
typedef struct {
	char *id;
	unsigned index; /* in PCI order; no driver's number for the card */
	char *vendor, *name, *serial;
	char *driver_version, *compute_mode, *compute_capability, *display_mode;
	char *pci; /* NULL for a GPU that is built into a chip */
	gint64 memory_bytes, numa;
	gint64 reserved_bytes;	 /* of its memory, by the driver for itself */
	GPtrArray *nodes;	 /* Node */
	GPtrArray *shared_nodes; /* Node: what all its driver's GPUs need, such as /dev/kfd */
	gint64 ordinal;		 /* its runtime's number for it, where that is not PCI order */

	/* Of a MIG slice, a partition or an SR-IOV function: */
	char *parent, *part_of;		   /* the card's id, and its address */
	gint64 instance, compute_instance; /* MIG's GPU instance, and the part of that */

	/* For topology.h: */
	char *location;	  /* the bridges above it, as sysfs nests them */
	char *fabric;	  /* GPUs with the same one all reach each other through it */
	GPtrArray *peers; /* the address at the far end of each NVLink */

	/* What discovery found: */
	char *fault;	/* why it cannot be used, and the cure */
	bool lost;	/* the fault is the card's own, and worth remembering */
	bool silent;	/* the fault is that its driver has not answered, which may pass */
	bool unbound;	/* the fault is that its driver does not have it, so it has no nodes */
	bool metered;	/* its driver tells how much memory each process has */
	bool limitable; /* its library has a call that limits a cgroup's memory */

	/* What the daemon remembers; see mark.h: */
	char *past_fault, *drain_reason;
	bool drained;
	bool has_stray; /* see strays.h */

	/* What the policy says; see policy.h: */
	GPtrArray *labels; /* names */
	char *delegate;
	char *doubt; /* why it cannot tell whether this GPU is to be kept from users */
	bool ignored;

	/* Whether it is shared; see sharing.h: */
	SharingMode sharing;
	unsigned max_leases;
	const char *ineligible;		    /* why not, though the policy names it */
	const struct MpsDaemon *mps_daemon; /* the administrator's, or NULL */
	char *mps_fault;		    /* why not just now, which the daemon finds out */
} Gpu;

/* Until it is given its vendor's id, a GPU is known by its address. */
Gpu *gpu_new(const char *pci);

/* A part of the card, with its attributes but no id, nodes or memory of its own yet. */
Gpu *gpu_new_part(const Gpu *card);

void gpu_free(Gpu *gpu);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Gpu, gpu_free)

char *gpu_address_id(const char *pci);
bool gpu_id_is_address(const char *id);
bool gpu_is_from(const Gpu *gpu, const char *vendor);

void gpu_set_fault(Gpu *gpu, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Its name, or failing that its vendor's. */
const char *gpu_model(const Gpu *gpu);

/* Why it has failed, or NULL. */
const char *gpu_trouble(const Gpu *gpu);

/* Whether it can be granted, now or later, without a repair. */
bool gpu_may_return(const Gpu *gpu);

/* Whether it is delegated, and not to that kind of holder. */
bool gpu_is_kept_from(const Gpu *gpu, const char *holder);

/*
 * Whether a process that can open the nodes in this list can compute on it. It may lack the others.
 */
bool gpu_computes_with(const Gpu *gpu, json_t *open);

/* Whether the policy shares it, and it can be. */
bool gpu_is_shareable(const Gpu *gpu);

/* The GPU as `list` prints it. */
json_t *gpu_to_json(const Gpu *gpu);

/* Their ids, with commas. */
char *gpus_list_ids(const GPtrArray *gpus);

/* For sorting an array of GPUs into PCI order. */
int gpus_by_index(const void *left, const void *right);

/* All that discovery knows of it, which is how a GPU passes between our processes. */
json_t *gpu_pack(const Gpu *gpu);
Gpu *gpu_unpack(const json_t *packed);
