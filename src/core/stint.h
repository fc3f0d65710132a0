/*
 * A stint: what someone had of one GPU, and how long they waited for it. It stands for a lease, for
 * a wait that has led to none, or for the total of several of those.
 */
#pragma once

#include "core/gpu_ref.h"
#include "core/person.h"

/* Microseconds. In the first three, a share counts as its part of the GPU. */
typedef struct {
	double held;
	double measured; /* the part of `held` whose use is known */
	double used;
	double waited; /* a lease's wait is divided among its GPUs */
} Amounts;

/* Its texts are borrowed. */
typedef struct {
	gint64 open_lease; /* its id; or 0 */
	uid_t uid, asker_uid;
	const char *user, *tenant;
	GpuRef gpu; /* a wait alone has no id here */

	/*
	 * The amounts are spread evenly: `waited` between the first two, and the rest between the
	 * others.
	 */
	gint64 asked_at, waited_until, granted_at, ended_at;
	Amounts amounts;
} Stint;
