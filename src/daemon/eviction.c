#include "daemon/eviction.h"

#include "base/array.h"
#include "base/text.h"
#include "daemon/job.h"
#include "host/mps/mps.h"

/* Between these, MPS has as long as the processes have left. */
#define LEAST_PATIENCE (1 * SECOND)
#define MOST_PATIENCE (5 * SECOND)

static void send_signal(const Eviction *eviction)
{
	array_foreach(const Job, job, holding_jobs(eviction->holding))
		job_signal(job, eviction->number);
}

static bool is_ours(pid_t client, const void *data)
{
	const Eviction *eviction = data;

	return holding_of_pid(eviction->broker, client) == eviction->holding;
}

static bool terminate(const Host *host, void *data, json_t *result, GError **error)
{
	const Eviction *eviction = data;

	return mps_terminate(holding_lease(eviction->holding)->seat, is_ours, eviction, error);
}

static void on_terminated(void *data, const json_t *result, const GError *error)
{
	Eviction *eviction = data;

	eviction->task = NULL;
	if (error)
		say("lease " LEASE_ID ": signalling it though MPS has not ended its work: %s",
		    holding_lease(eviction->holding)->id, error->message);
	send_signal(eviction);
}

void eviction_signal(Eviction *eviction, int number)
{
	const Lease *lease = holding_lease(eviction->holding);
	const gint64 left = lease->kill_at - g_get_monotonic_time();

	eviction->number = number;
	if (!lease->seat || holding_jobs(eviction->holding)->len == 0)
		send_signal(eviction);
	else if (!eviction->task)
		eviction->task = task_start(eviction->broker->host, terminate, on_terminated,
					    eviction, CLAMP(left, LEAST_PATIENCE, MOST_PATIENCE));
}

void eviction_clear(Eviction *eviction)
{
	g_clear_pointer(&eviction->task, task_cancel);
}
