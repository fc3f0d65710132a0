/* The policy's word on sharing, and what it comes to for each GPU. docs/sharing.md explains it. */
#pragma once

#include "base/units.h"
#include "core/gpu.h"

/* An MPS server has a context of its own on each card. On an H100 that takes 74 MiB. */
#define MPS_SERVER_MEMORY (96 * MEBIBYTE)

enum { SHARING_DEFAULT_LEASES = 8 };

typedef struct {
	char *label;
	SharingMode mode; /* with SHARING_NONE, MPS where that can be and else time slices */
	unsigned max_leases;
} SharingRule;

/* A control daemon that the administrator runs. */
typedef struct MpsDaemon {
	GPtrArray *gpus; /* Pattern; none for all */
	char *user;	 /* the only one whom it serves, or NULL */
	bool multi_user;
	char *pipe_directory, *log_directory, *shm_directory, *socket;
} MpsDaemon;

typedef struct {
	GPtrArray *rules;   /* SharingRule; a GPU gets the first that suits it */
	GPtrArray *daemons; /* MpsDaemon; likewise */
	bool multi_user, set_compute_mode, namespaces;
} Sharing;

void sharing_init(Sharing *sharing);
void sharing_clear(Sharing *sharing);

/* Each adds an entry with its defaults. */
SharingRule *sharing_add_rule(Sharing *sharing, const char *label);
MpsDaemon *sharing_add_daemon(Sharing *sharing);

/* The GPU must have its labels. */
void sharing_apply(const Sharing *sharing, Gpu *gpu);

/*
 * After that: puts an NVIDIA card under a daemon that a scheduler names, unless the policy has
 * other plans.
 */
void sharing_apply_guest(const Sharing *guest, Gpu *gpu);

const char *sharing_mode_name(SharingMode mode);

/* What its shares may add up to, or UNKNOWN. */
gint64 sharing_memory(const Gpu *gpu);

/* The size of which max-leases fill a GPU whose memory is known. */
gint64 sharing_usual_size(const Gpu *gpu);

/* Whether its compute mode admits one MPS server only. */
bool sharing_has_one_server(const Sharing *sharing, const Gpu *gpu);

/* What its compute mode allows that the administrator may not want, or NULL. */
const char *sharing_warning(const Sharing *sharing, const Gpu *gpu);
