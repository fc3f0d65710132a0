/* What several checks need to know of the host. It is gathered once, and starts no daemon. */
#pragma once

#include <sys/socket.h>

#include "host/policy_file.h"

typedef enum {
	DAEMON_ELSEWHERE, /* any that runs is another host's, and was not asked */
	DAEMON_ABSENT,
	DAEMON_BARRED,	/* we may not connect */
	DAEMON_FOREIGN, /* it is another user's */
	DAEMON_SILENT,
	DAEMON_REFUSES, /* it is at work, and turns us away */
	DAEMON_ANSWERS,
} DaemonState;

typedef struct {
	const Host *host;

	DaemonState daemon;
	char *socket;
	struct ucred peer;    /* who listens there */
	char *daemon_trouble; /* why it is barred or silent */
	json_t *status;	      /* its answer, or NULL */

	PolicyFile *policy_file;
	Policy *policy;	      /* with an error, or where we may not read it, an empty one */
	char *policy_trouble; /* why it is that */

	/* Our own reading, under that policy. NULL if the daemon has found a driver silent. */
	Inventory *inventory;
	bool blind; /* we may not open some NVIDIA card, so NVML told us too little */

	/* As `status` has them: the daemon's if it answers, and otherwise from that reading. */
	json_t *gpus, *warnings;
} Chart;

Chart *chart_gather(const Host *host, bool may_ask_daemon, GError **error);
void chart_free(Chart *chart);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Chart, chart_free)

bool chart_has_root_daemon(const Chart *chart);

/* One of `gpus` in our own reading, or NULL. */
const Gpu *chart_own_gpu(const Chart *chart, const json_t *gpu);

/* The first of `gpus` that NVIDIA's driver has, or NULL. */
const json_t *chart_nvidia_gpu(const Chart *chart);

/* Whether a label of the policy, or a GPU, is delegated to this scheduler. */
bool chart_delegates_to(const Chart *chart, const char *scheduler);

/* The first of `warnings` that has this phrase, or NULL. */
const char *chart_warning(const Chart *chart, const char *phrase);

/* The cure for a mistake in the policy. */
char *chart_edit_policy(const Chart *chart);
