#include "daemon/sharing_state.h"

#include "base/array.h"
#include "base/text.h"
#include "core/room.h"
#include "host/mps/mps.h"

/* What was found of one of the administrator's daemons, or of ours. */
typedef struct {
	char *fault;
	pid_t pid;
} Finding;

static void finding_free(Finding *finding)
{
	g_free(finding->fault);
	g_free(finding);
}

/* Anyone could listen in a directory below /tmp. */
static char *knock(const Broker *broker, const MpsDaemon *daemon, pid_t *pid)
{
	const struct ucred listener = mps_listener(daemon->pipe_directory, daemon->socket);
	g_autoptr(Person) user = people_by_name(broker->people, daemon->user ?: "root", false);

	if (!listener.pid)
		return g_strdup_printf("no MPS daemon answers at %s/%s", daemon->pipe_directory,
				       daemon->socket);
	if (listener.uid != user->uid)
		return g_strdup_printf(
			"the MPS daemon in %s is not run by %s, as the policy has it",
			daemon->pipe_directory, user->name);
	*pid = listener.pid;
	return NULL;
}

static Finding *examine(const Broker *broker, const MpsDaemon *daemon)
{
	g_autofree char *program = g_find_program_in_path(MPS_PROGRAM);
	Finding *finding = g_new0(Finding, 1);

	if (!program)
		finding->fault = g_strdup(
			MPS_PROGRAM
			" is not in the daemon's PATH; install it, or share by 'mode: time-slice'");
	else if (daemon)
		finding->fault = knock(broker, daemon, &finding->pid);
	return finding;
}

/* `findings` keeps each daemon from being examined twice. */
static char *find_fault(const Broker *broker, const Gpu *gpu, GHashTable *findings)
{
	const MpsDaemon *daemon = gpu->mps_daemon;

	if (gpu->sharing != SHARING_MPS || gpu->ineligible)
		return NULL;
	if (!g_hash_table_contains(findings, daemon))
		g_hash_table_insert(findings, (void *)daemon, examine(broker, daemon));
	const Finding *finding = g_hash_table_lookup(findings, daemon);

	if (daemon && finding->pid && !mps_may_have_gpu(finding->pid, gpu->id))
		return g_strdup_printf("the MPS daemon in %s was started without it",
				       daemon->pipe_directory);
	return g_strdup(finding->fault);
}

bool sharing_inspect(const Broker *broker)
{
	g_autoptr(GHashTable) findings =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)finding_free);
	bool changed = false;

	array_foreach(Gpu, gpu, broker->pool->inventory->gpus) {
		g_autofree char *fault = find_fault(broker, gpu, findings);

		changed |= g_strcmp0(fault, gpu->mps_fault) != 0;
		text_set(&gpu->mps_fault, fault);
	}
	return changed;
}

void sharing_refresh(Broker *broker)
{
	if (sharing_inspect(broker))
		broker_review(broker);
}

json_t *sharing_to_json(const Broker *broker, const Gpu *gpu)
{
	const char *reason = gpu->ineligible ?: gpu->mps_fault;
	bool in_use = gpu->mps_daemon;

	if (!gpu->sharing)
		return json_null();
	array_foreach(const Lease, lease, pool_holders(broker->pool, gpu)) {
		in_use |= lease->shares != NULL;
		reason = reason
				 ?: lease->seat ? supervisor_trouble(broker->supervisor, lease)
						: NULL;
	}
	return json_pack(
		"{s:s, s:s, s:o, s:o, s:i, s:o}", "mode", sharing_mode_name(gpu->sharing), "state",
		gpu->ineligible	    ? "ineligible"
		: in_use && !reason ? "active"
				    : "inactive",
		"reason", json_text(reason), "warning",
		json_text(sharing_warning(&broker->policy->sharing, gpu)), "max-leases",
		gpu->max_leases, "unreserved-bytes",
		json_known(gpu->ineligible ? UNKNOWN : room_unreserved(broker->pool, gpu)));
}
