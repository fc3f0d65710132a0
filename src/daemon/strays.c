#include "daemon/strays.h"

#include <signal.h>

#include "base/array.h"
#include "base/text.h"
#include "daemon/broker.h"
#include "daemon/task.h"
#include "host/mps/mps.h"

enum { MAX_ON_A_GPU = 64 }; /* each costs a descriptor */

struct Strays {
	Broker *broker;
	GPtrArray *all; /* Stray, oldest first */
};

typedef struct {
	Strays *strays;
	char *gpu;
	Occupant *occupant;
	Process *process;
	Now since;
	Warning warning;
	bool seen; /* in the latest reading */
	bool ended;
	Task *termination; /* of its work under MPS */
	Watch exit, kill;
} Stray;

static void stray_free(Stray *stray)
{
	watch_clear(&stray->exit);
	watch_clear(&stray->kill);
	g_clear_pointer(&stray->termination, task_cancel);
	process_unref(stray->process);
	occupant_free(stray->occupant);
	g_free(stray->gpu);
	g_free(stray);
}

Strays *strays_new(Broker *broker)
{
	return g_memdup2(&(Strays){ broker, array_new(stray_free) }, sizeof(Strays));
}

void strays_free(Strays *strays)
{
	g_ptr_array_unref(strays->all);
	g_free(strays);
}

static Gpu *find_gpu(const Stray *stray)
{
	Gpu *gpu = inventory_gpu(stray->strays->broker->pool->inventory, stray->gpu);

	return gpu && !gpu->ignored ? gpu : NULL;
}

void strays_review(Strays *strays)
{
	array_foreach(Gpu, gpu, strays->broker->pool->inventory->gpus)
		gpu->has_stray = false;
	for (unsigned i = strays->all->len; i-- > 0;) {
		const Stray *stray = strays->all->pdata[i];
		Gpu *gpu = stray->seen ? find_gpu(stray) : NULL;

		if (gpu)
			gpu->has_stray = true;
		else
			g_ptr_array_remove_index(strays->all, i);
	}
}

static void on_exit_of_stray(void *data)
{
	Stray *stray = data;

	stray->seen = false;
	strays_review(stray->strays);
}

/* The ledger can miss a scheduler's job, or not know which processes are its. */
static bool may_be_scheduled(const Stray *stray, const Gpu *gpu)
{
	bool scheduled = gpu->delegate;

	array_foreach(const Lease, lease, pool_holders(stray->strays->broker->pool, gpu))
		scheduled |= lease->request->assignment != NULL;
	return scheduled && !process_has_in_cgroups(stray->process, "/user.slice/");
}

/* A GPU that has failed is not read, so nothing could be shown of it. */
static bool may_be_ended(const Stray *stray, const Gpu *gpu)
{
	const Occupant *occupant = stray->occupant;

	return occupant->proven && !gpu_trouble(gpu) &&
	       (geteuid() == 0 || occupant->user->uid == geteuid()) &&
	       !policy_exempts(stray->strays->broker->policy, occupant->user) &&
	       !may_be_scheduled(stray, gpu);
}

static char *describe_remedy(const Stray *stray, const Gpu *gpu)
{
	const Lease *holder = pool_holder(stray->strays->broker->pool, gpu);
	const int pid = stray->occupant->id.pid;

	if (holder)
		return g_strdup_printf(
			"the GPU is leased to %s; end it with 'kill %d', and start it again under 'gpuward run'",
			holder->request->user->name, pid);
	if (gpu->delegate)
		return g_strdup_printf("only %s hands the GPU out; end it with 'kill %d'",
				       gpu->delegate, pid);
	return g_strdup_printf("give it a lease with 'gpuward adopt %d', or end it with 'kill %d'",
			       pid, pid);
}

static void warn(Stray *stray, const Gpu *gpu, const Patience *patience)
{
	g_autofree char *remedy = describe_remedy(stray, gpu);
	g_autofree char *left = patience_describe_notice(patience);
	g_autofree char *text = g_strdup_printf(
		"gpuward: process %d is on GPU %u without a lease%s%s; %s", stray->occupant->id.pid,
		gpu->index, left ? ", and is ended in " : "", left ?: "", remedy);
	g_autofree char *printable = text_printable(text),
			*line = g_strconcat(printable, "\n", NULL);

	stray->warning = patience_warn(patience, g_get_monotonic_time());
	say("stray process %d is warned", stray->occupant->id.pid);
	task_tell(stray->strays->broker->host, stray->process, NULL, line);
}

static void on_grace_over(void *stray)
{
	process_signal(((Stray *)stray)->process, SIGKILL);
}

static bool is_it(pid_t client, const void *stray)
{
	return client == ((const Stray *)stray)->process->id.pid;
}

/* It may be a client of a server that shares use, and a signal alone could harm them. */
static bool terminate(const Host *host, void *data, json_t *result, GError **error)
{
	const Stray *stray = data;
	g_autoptr(GHashTable) asked = g_hash_table_new(g_str_hash, g_str_equal);
	bool all = true;

	array_foreach(const Lease, lease,
		      pool_holders(stray->strays->broker->pool, find_gpu(stray)))
		if (lease->seat && g_hash_table_add(asked, lease->seat->name))
			all &= mps_terminate(lease->seat, is_it, stray, all ? error : NULL);
	return all;
}

static void on_terminated(void *data, const json_t *result, const GError *error)
{
	Stray *stray = data;

	stray->termination = NULL;
	if (error)
		say("stray process %d: signalling it though MPS has not ended its work: %s",
		    stray->process->id.pid, error->message);
	process_signal(stray->process, SIGTERM);
	watch_time(&stray->kill, g_get_monotonic_time() + LEASE_RELEASE_GRACE, on_grace_over,
		   stray);
}

/* Only straight after a reading has shown it. */
static void judge(Stray *stray, const Gpu *gpu)
{
	const Patience *patience = &stray->strays->broker->policy->strays;
	const gint64 now = g_get_monotonic_time();

	if (patience->warn_after == FOREVER || stray->ended || !may_be_ended(stray, gpu))
		return;
	if (patience_calls_for_warning(patience, &stray->warning, now - stray->since.monotonic)) {
		warn(stray, gpu, patience);
	} else if (patience_is_over(patience, &stray->warning, now)) {
		say("stray process %d of %s is ended", stray->occupant->id.pid,
		    stray->occupant->user->name);
		stray->ended = true;
		stray->termination = task_start(stray->strays->broker->host, terminate,
						on_terminated, stray, LEASE_RELEASE_GRACE);
	}
}

static Stray *add(Strays *strays, const Gpu *gpu, const Occupant *occupant)
{
	Process *process = process_find(occupant->id);

	if (!process)
		return NULL;
	Stray *stray = g_new(Stray, 1);

	*stray = (Stray){ strays, g_strdup(gpu->id), .process = process, .since = now_read() };
	watch_fd(&stray->exit, process->fd, G_IO_IN, on_exit_of_stray, stray);
	g_ptr_array_add(strays->all, stray);
	say("stray process %d (%s) of %s is on GPU %u", occupant->id.pid, occupant->command ?: "?",
	    occupant->user->name, gpu->index);
	return stray;
}

static Stray *find(const GPtrArray *known, ProcessId id)
{
	array_foreach(Stray, stray, known)
		if (stray->process->id.pid == id.pid && stray->process->id.started == id.started)
			return stray;
	return NULL;
}

void strays_note(Strays *strays, const Gpu *gpu, const GPtrArray *occupants)
{
	g_autoptr(GPtrArray) known = g_ptr_array_new();

	array_foreach(Stray, stray, strays->all)
		if (g_str_equal(stray->gpu, gpu->id))
			g_ptr_array_add(known, stray);
	array_foreach(Stray, stray, known)
		stray->seen = false;
	array_foreach(const Occupant, occupant, occupants) {
		Stray *stray = occupant->stray ? find(known, occupant->id) : NULL;

		if (occupant->stray && !stray && known->len < MAX_ON_A_GPU &&
		    (stray = add(strays, gpu, occupant)))
			g_ptr_array_add(known, stray);
		if (!stray)
			continue;
		g_clear_pointer(&stray->occupant, occupant_free);
		stray->occupant = occupant_copy(occupant);
		stray->seen = true;
		judge(stray, gpu);
	}
	if (known->len == 0)
		return;
	strays_review(strays);
	lookout_review(strays->broker->lookout);
}

bool strays_are_pending(const Strays *strays)
{
	const Patience *patience = &strays->broker->policy->strays;

	array_foreach(const Stray, stray, strays->all)
		if ((stray->warning.at ? patience->end_after : patience->warn_after) != FOREVER &&
		    may_be_ended(stray, find_gpu(stray)))
			return true;
	return false;
}

GPtrArray *strays_gpus_of(const Strays *strays, const Process *process)
{
	GPtrArray *gpus = g_ptr_array_new();

	array_foreach(const Stray, stray, strays->all)
		if (process_equal(stray->process, process))
			g_ptr_array_add(gpus, find_gpu(stray));
	return gpus;
}

void strays_forget(Strays *strays, const Process *process)
{
	array_foreach(Stray, stray, strays->all)
		stray->seen &= !process_equal(stray->process, process);
	strays_review(strays);
}

json_t *strays_to_json(const Strays *strays, const GPtrArray *visible)
{
	json_t *list = json_array();

	array_foreach(const Stray, stray, strays->all) {
		const Gpu *gpu = find_gpu(stray);

		if (!g_ptr_array_find((GPtrArray *)visible, gpu, NULL))
			continue;
		json_t *json = occupant_to_json(stray->occupant);

		json_object_set_new(json, "gpu", json_text(stray->gpu));
		json_object_set_new(json, "since",
				    json_text_take(moment_format(stray->since.wall)));
		json_object_set_new(json, "remedy", json_text_take(describe_remedy(stray, gpu)));
		json_array_append_new(list, json);
	}
	return list;
}

/* A display server has a little of every card, and would be named to every job. */
void strays_warn(const Strays *strays, const Lease *lease, json_t *warnings)
{
	g_autoptr(GHashTable) named = g_hash_table_new(NULL, NULL);

	array_foreach(const Stray, stray, strays->all) {
		const Occupant *occupant = stray->occupant;
		Gpu *gpu = find_gpu(stray);

		if (lease_covers(lease, gpu) &&
		    !policy_exempts(strays->broker->policy, occupant->user) &&
		    g_hash_table_add(named, gpu))
			json_array_append_new(
				warnings,
				json_text_take(g_strdup_printf(
					"warning: %s's process %d is on GPU %u without a lease; see 'gpuward status'",
					occupant->user->name, occupant->id.pid, gpu->index)));
	}
}
