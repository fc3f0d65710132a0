/*
 * The checks. Each runs in a child of its own with a deadline, changes nothing, and says nothing
 * if it does not apply to this host.
 */
#pragma once

#include "doctor/chart.h"
#include "doctor/verdict.h"

typedef void Check(const Chart *chart, Verdict *verdict);

Check check_driver, check_nvml;		 /* check_gpus.c */
Check check_nodes;			 /* check_nodes.c */
Check check_cgroups, check_daemon;	 /* check_daemon.c */
Check check_fence;			 /* check_fence.c */
Check check_policy;			 /* check_policy.c */
Check check_sharing, check_compute_mode; /* check_sharing.c */
Check check_toolkit, check_exports;	 /* check_cdi.c */
Check check_podman, check_docker;	 /* check_engines.c */
Check check_nomad;			 /* check_nomad.c */
Check check_slurm;			 /* check_slurm.c */

/* Why a check has to pass over something. */
#define BECAUSE_BLIND "you may not open the cards; run this as root"
#define BECAUSE_HUNG "a driver is not answering"
