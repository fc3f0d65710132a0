#include "daemon/gate.h"

#include <sys/sysmacros.h>

#include "base/array.h"
#include "base/text.h"
#include "daemon/broker.h"
#include "host/fence.h"

struct Gate {
	Broker *broker;
	GHashTable *passes; /* a cgroup's id to its FencePass, as an array */
	GHashTable *jobs;   /* a set of cgroups' ids */
	Fence *fence;	    /* the last that we raised */
	GBytes *plan;	    /* what that keeps from whom, to compare */
	char *trouble;	    /* why the next could not be raised */
};

Gate *gate_new(Broker *broker)
{
	const Gate gate = { broker,
			    g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free,
						  (GDestroyNotify)g_array_unref),
			    g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL) };

	return g_memdup2(&gate, sizeof(gate));
}

static void let_go(Gate *gate)
{
	g_clear_pointer(&gate->fence, fence_free);
	g_clear_pointer(&gate->plan, g_bytes_unref);
	g_clear_pointer(&gate->trouble, g_free);
}

void gate_free(Gate *gate)
{
	let_go(gate);
	g_hash_table_unref(gate->passes);
	g_hash_table_unref(gate->jobs);
	g_free(gate);
}

static bool has_pass(const GArray *passes, const FencePass *pass)
{
	for (unsigned i = 0; passes && i < passes->len; i++)
		if (memcmp(&g_array_index(passes, FencePass, i), pass, sizeof(*pass)) == 0)
			return true;
	return false;
}

/* `kept` may be NULL. */
static void withdraw(const Gate *gate, gint64 cgroup, const GArray *kept)
{
	const GArray *old = g_hash_table_lookup(gate->passes, &cgroup);

	for (unsigned i = 0; gate->fence && old && i < old->len; i++)
		if (!has_pass(kept, &g_array_index(old, FencePass, i)))
			fence_remove_pass(gate->fence, &g_array_index(old, FencePass, i));
}

bool gate_admit(Gate *gate, gint64 cgroup, const GPtrArray *nodes, GError **error)
{
	GArray *passes = g_array_new(FALSE, FALSE, sizeof(FencePass));

	array_foreach(const Node, node, nodes)
		g_array_append_vals(
			passes, &(FencePass){ cgroup, major(node->device), minor(node->device) },
			1);
	withdraw(gate, cgroup, passes);
	g_hash_table_insert(gate->passes, g_memdup2(&cgroup, sizeof(cgroup)), passes);
	for (unsigned i = 0; gate->fence && i < passes->len; i++)
		if (!fence_add_pass(gate->fence, &g_array_index(passes, FencePass, i), error))
			return false;
	return true;
}

void gate_dismiss(Gate *gate, gint64 cgroup)
{
	withdraw(gate, cgroup, NULL);
	g_hash_table_remove(gate->passes, &cgroup);
}

bool gate_admit_job(Gate *gate, gint64 cgroup, GError **error)
{
	g_hash_table_add(gate->jobs, g_memdup2(&cgroup, sizeof(cgroup)));
	return !gate->fence || fence_add_pass(gate->fence, &(FencePass){ cgroup }, error);
}

void gate_dismiss_job(Gate *gate, gint64 cgroup)
{
	if (g_hash_table_remove(gate->jobs, &cgroup) && gate->fence)
		fence_remove_pass(gate->fence, &(FencePass){ cgroup });
}

bool gate_is_wanted(const Gate *gate)
{
	return gate->broker->policy->fence.enabled && !gate->broker->unconfined;
}

bool gate_is_shut(const Gate *gate)
{
	return gate->fence && fence_stands(gate->fence);
}

static GArray *list_exempt(const Broker *broker)
{
	GArray *uids = g_array_new(FALSE, FALSE, sizeof(uid_t));

	array_foreach(const char, name, broker->policy->fence.exempt_users) {
		g_autoptr(Person) person = people_by_name_or_number(broker->people, name);

		if (person->uid != NO_ACCOUNT)
			g_array_append_val(uids, person->uid);
	}
	return uids;
}

static void gather(void *cgroup, void *passes, void *all)
{
	g_array_append_vals(all, ((GArray *)passes)->data, ((GArray *)passes)->len);
}

static void gather_job(void *cgroup, void *same, void *all)
{
	g_array_append_vals(all, &(FencePass){ *(gint64 *)cgroup }, 1);
}

static void raise_fence(Gate *gate, const FencePlan *plan, GBytes *digest)
{
	const Broker *broker = gate->broker;
	g_autoptr(GArray) passes = g_array_new(FALSE, FALSE, sizeof(FencePass));
	g_autoptr(GError) error = NULL;

	g_hash_table_foreach(gate->passes, gather, passes);
	g_hash_table_foreach(gate->jobs, gather_job, passes);
	Fence *fence = fence_raise(broker->hierarchy_fd, broker->socket_path, plan, passes, &error);

	if (!fence) {
		fail_within(&error, "cannot %s the fence", gate->fence ? "renew" : "raise");
		if (!text_same(gate->trouble, error->message))
			say("%s", error->message);
		text_set(&gate->trouble, error->message);
		return;
	}
	if (!gate->fence)
		say("the fence is up");
	let_go(gate);
	gate->fence = fence;
	gate->plan = g_bytes_ref(digest);
}

static void keep_up(Gate *gate)
{
	const Broker *broker = gate->broker;
	g_autoptr(GPtrArray) open = inventory_public_nodes(broker->pool->inventory);
	g_autoptr(GArray) exempt = list_exempt(broker);
	const FencePlan plan = { broker->pool->inventory->majors, open, exempt };
	g_autoptr(GBytes) digest = device_program_compile_fence(&plan, 0, false);

	if (!gate->plan || (!g_bytes_equal(digest, gate->plan) && gate_is_shut(gate)))
		raise_fence(gate, &plan, digest);
}

static void take_down(Gate *gate)
{
	const Broker *broker = gate->broker;
	g_autoptr(GError) error = NULL;
	const int stood = fence_take_down(broker->hierarchy_fd, broker->socket_path, &error);

	if (stood != 0)
		say("%s", error ? error->message : "the fence is down");
	if (!error)
		let_go(gate);
}

/* Until the GPUs are known, the last daemon's fence is better than any that we could raise. */
void gate_review(Gate *gate, bool new_policy)
{
	const Broker *broker = gate->broker;

	if (broker->unconfined)
		return;
	if (new_policy && !gate_is_shut(gate))
		let_go(gate);
	if (new_policy && !gate_is_wanted(gate))
		take_down(gate);
	if (gate_is_wanted(gate) && broker->pool->inventory->listed)
		keep_up(gate);
}

static const char *describe_want(const Gate *gate, bool shut)
{
	if (!gate->broker->policy->fence.enabled)
		return NULL;
	if (gate->broker->unconfined || gate->trouble)
		return gate->broker->unconfined ?: gate->trouble;
	if (!gate->fence)
		return "the GPUs are still being read";
	if (!shut)
		return "it was taken down by hand; 'gpuward reload' raises it again";
	return gate->fence->nested
		       ? NULL
		       : "this kernel lets no cgroup below a lease's or a scheduler's through; that needs Linux 6.1";
}

json_t *gate_to_json(const Gate *gate)
{
	const Broker *broker = gate->broker;
	const bool inherited = !gate->fence && gate_is_wanted(gate) &&
			       fence_count(broker->hierarchy_fd, broker->socket_path, NULL) > 0;
	const bool shut = inherited || gate_is_shut(gate);

	return json_pack("{s:b, s:b, s:o}", "enabled", gate->broker->policy->fence.enabled, "up",
			 shut, "reason", json_text(describe_want(gate, shut)));
}
