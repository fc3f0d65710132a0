/* A lease: a granted request. */
#pragma once

#include "core/activity.h"
#include "core/gpu_ref.h"
#include "core/request.h"
#include "core/seat.h"

/* Between SIGTERM and SIGKILL. */
#define LEASE_EXPIRY_GRACE (30 * SECOND)
#define LEASE_RELEASE_GRACE (5 * SECOND)
#define LEASE_MAX_GRACE (10 * G_TIME_SPAN_MINUTE)

/* Why a lease ends. The ledger stores these words. */
#define END_FINISHED "finished"	      /* its last process ended */
#define END_RELEASED "released"	      /* by its user or root */
#define END_EXPIRED "expired"	      /* its time ran out */
#define END_ABANDONED "abandoned"     /* the client went away before it took the lease */
#define END_FAILED "failed"	      /* it could not be put into effect */
#define END_OVER_MEMORY "over-memory" /* it used more than its share */
#define END_IDLE "idle"		      /* it was not used, while others waited */
#define END_REBOOT "reboot"

/* Quotas and turns count in millionths of a GPU. */
#define WHOLE_GPU ((gint64)1000000)

/* A lease's part of one GPU. */
typedef struct {
	gint64 memory;	  /* or MEMORY_ANY */
	gint64 weight;	  /* what it counts as */
	gint64 used;	  /* the last reading, or UNKNOWN */
	unsigned strikes; /* the watchdog's count against it */
} Share;

typedef struct {
	gint64 id; /* the ledger gives it */
	Request *request;
	GPtrArray *gpus;   /* GpuRef, in PCI order, or in that of the request's sizes */
	gint64 granted_at; /* wall clock */
	gint64 deadline;   /* monotonic, or FOREVER */
	char *end_reason;  /* set once its processes have been asked to end */
	gint64 kill_at;	   /* monotonic: when they are made to; FOREVER until then */
	bool confined;	   /* it has processes, and their device filters were read back */
	char *note;	   /* the last thing that its user had to be told, or NULL */
	Effort effort;
	Activity activity;

	/* Unless its GPUs are whole: */
	Share *shares;	  /* one for each */
	unsigned compute; /* percent, or 0 */
	Seat *seat;	  /* or NULL, for time slices */

	bool limited; /* a kernel limit on all of it was read back */
} Lease;

#define LEASE_ID "%" G_GINT64_FORMAT

/* Takes the request. */
Lease *lease_new(Request *request, Now now);
void lease_free(Lease *lease);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Lease, lease_free)

bool lease_covers(const Lease *lease, const Gpu *gpu);

/* Its share of just that GPU, or NULL. */
Share *lease_share(const Lease *lease, const Gpu *gpu);

gint64 lease_weight(const Lease *lease);

/* Whether it has a cap on the memory of any of its GPUs; and on that of this one. */
bool lease_is_capped(const Lease *lease);
bool lease_has_cap_on(const Lease *lease, const Gpu *gpu);

/*
 * Starts the end. Returns false if it had begun already; then it can only be brought forward. No
 * grace lets a lease outlast its time by more than expiry would.
 */
bool lease_begin_end(Lease *lease, const char *reason, gint64 kill_at);

/* What guards a lease besides its own filters. */
typedef struct {
	bool watchdog; /* it reads the lease's memory */
	bool fence;
} Guards;

/* The lease as `status` prints it to `viewer`. */
json_t *lease_to_json(const Lease *lease, uid_t viewer, Guards guards, Now now);
