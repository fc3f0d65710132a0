/* The kernel's cap on a job's GPU memory, where the driver has one. */
#include "base/array.h"
#include "daemon/delivery.h"
#include "daemon/job.h"
#include "host/memory_limit.h"

#define PATIENCE (10 * SECOND)

/* True if `test` holds for every GPU on which the job has a cap, and none is missing. */
static bool for_each_cap(const Job *job,
			 bool (*test)(const Host *host, const Job *job, const Gpu *gpu,
				      gint64 bytes),
			 const Host *host)
{
	const Inventory *inventory = job->broker->pool->inventory;
	bool all = grant_is_whole(job->lease, inventory, NULL);

	array_foreach(const Gpu, gpu, inventory->gpus)
		if (lease_has_cap_on(job->lease, gpu))
			all = all && test(host, job, gpu, lease_share(job->lease, gpu)->memory);
	return all;
}

static bool is_offered(const Host *host, const Job *job, const Gpu *gpu, gint64 bytes)
{
	return memory_limit_is_offered(job->cgroup->fd, gpu);
}

static bool set_one(const Host *host, const Job *job, const Gpu *gpu, gint64 bytes)
{
	return memory_limit_set(host, job->directory, gpu, bytes);
}

static bool set_all(const Host *host, void *job, json_t *result, GError **error)
{
	return for_each_cap(job, set_one, host);
}

/* A failure is no error: the watchdog holds the lease instead. */
static void on_set(void *data, const json_t *result, const GError *error)
{
	Job *job = data;
	Broker *broker = job->broker;

	job->limiting = NULL;
	job->limited = !error;
	job->on_change(job->data);
	deliveries_advance(broker);
}

void job_limit(Job *job)
{
	if (!job->cgroup || job->directory || !lease_is_capped(job->lease) ||
	    !for_each_cap(job, is_offered, NULL))
		return;
	g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", job->cgroup->fd);

	job->directory = g_file_read_link(link, NULL);
	if (job->directory)
		job->limiting = task_start(job->broker->host, set_all, on_set, job, PATIENCE);
}
