#include "daemon/sharing_state.h"

#include "base/array.h"
#include "base/text.h"
#include "core/room.h"
#include "host/mps/mps.h"

/* Anyone could listen in a directory below /tmp. */
static char *knock(const Broker *broker, const MpsDaemon *daemon)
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
	return NULL;
}

static char *find_fault(const Broker *broker, const MpsDaemon *daemon)
{
	g_autofree char *program = g_find_program_in_path(MPS_PROGRAM);

	if (!program)
		return g_strdup(
			MPS_PROGRAM
			" is not in the daemon's PATH; install it, or share by 'mode: time-slice'");
	return daemon ? knock(broker, daemon) : NULL;
}

bool sharing_inspect(const Broker *broker)
{
	g_autoptr(GHashTable) faults = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	bool changed = false;

	array_foreach(Gpu, gpu, broker->pool->inventory->gpus) {
		const bool needs_mps = gpu->sharing == SHARING_MPS && !gpu->ineligible;

		if (needs_mps && !g_hash_table_contains(faults, gpu->mps_daemon))
			g_hash_table_insert(faults, (void *)gpu->mps_daemon,
					    find_fault(broker, gpu->mps_daemon));
		const char *fault = needs_mps ? g_hash_table_lookup(faults, gpu->mps_daemon) : NULL;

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
