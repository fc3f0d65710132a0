#include "core/lease.h"

#include "base/array.h"

static void leased_gpu_free(LeasedGpu *leased)
{
	g_free(leased->id);
	g_free(leased->pci);
	g_free(leased->name);
	g_free(leased);
}

Lease *lease_new(Request *request, Now now)
{
	Lease *lease = g_new(Lease, 1);

	*lease = (Lease){
		.request = request,
		.gpus = array_new(leased_gpu_free),
		.granted_at = now.wall,
		.deadline = request->time ? now.monotonic + request->time : FOREVER,
		.kill_at = FOREVER,
	};
	return lease;
}

void lease_free(Lease *lease)
{
	g_clear_pointer(&lease->request, request_free);
	g_ptr_array_unref(lease->gpus);
	g_free(lease->end_reason);
	g_free(lease);
}

void lease_add_gpu(Lease *lease, const char *id, const char *pci, const char *name)
{
	LeasedGpu *leased = g_new(LeasedGpu, 1);

	*leased = (LeasedGpu){ g_strdup(id), g_strdup(pci), g_strdup(name) };
	g_ptr_array_add(lease->gpus, leased);
}

bool leased_gpu_is(const LeasedGpu *leased, const Gpu *gpu)
{
	/* A driver may tell a card's UUID only once it has been opened, and forget it on a fault.
	 */
	if (gpu_id_is_address(leased->id) != gpu_id_is_address(gpu->id))
		return g_strcmp0(leased->pci, gpu->pci) == 0;
	return g_str_equal(leased->id, gpu->id);
}

bool lease_covers(const Lease *lease, const Gpu *gpu)
{
	array_foreach(const LeasedGpu, leased, lease->gpus)
		if (leased_gpu_is(leased, gpu))
			return true;
	return false;
}

bool lease_begin_end(Lease *lease, const char *reason, gint64 kill_at)
{
	lease->kill_at = MIN(lease->kill_at, kill_at);
	if (lease->end_reason)
		return false;
	lease->end_reason = g_strdup(reason);
	return true;
}

static json_t *gpus_to_json(const Lease *lease)
{
	json_t *gpus = json_array();

	array_foreach(const LeasedGpu, gpu, lease->gpus)
		json_array_append_new(
			gpus, json_pack("{s:o, s:o, s:b, s:n}", "id", json_text(gpu->id), "pci",
					json_text(gpu->pci), "shared", false, "memory-bytes"));
	return gpus;
}

json_t *lease_to_json(const Lease *lease, uid_t viewer, Now now)
{
	const Request *request = lease->request;
	json_t *json = json_object();
	char *expires = NULL;

	if (lease->deadline != FOREVER)
		expires = moment_format(now.wall + (lease->deadline - now.monotonic));
	json_object_set_new(json, "id", json_sprintf(LEASE_ID, lease->id));
	json_object_set_new(json, "user", json_text(request->user));
	json_object_set_new(json, "uid", json_integer(request->uid));
	json_object_set_new(json, "tenant", json_null());
	json_object_set_new(json, "holder", json_string(holder_name(request->holder)));
	json_object_set_new(json, "compute-percent", json_null());
	json_object_set_new(json, "gpus", gpus_to_json(lease));
	json_object_set_new(json, "enforcement",
			    json_pack("{s:s, s:s, s:n, s:n}", "confinement",
				      lease->confined ? "kernel" : "cooperative", "exclusion",
				      "cooperative", "memory", "compute"));
	json_object_set_new(json, "request", request_show(request, viewer));
	json_object_set_new(json, "since", json_text_take(moment_format(lease->granted_at)));
	json_object_set_new(json, "expires", json_text_take(expires));
	json_object_set_new(json, "ending", json_text(lease->end_reason));
	return json;
}
