#include "core/lease.h"

#include "base/array.h"

Lease *lease_new(Request *request, Now now)
{
	Lease *lease = g_new(Lease, 1);

	*lease = (Lease){
		.request = request,
		.gpus = array_new(gpu_ref_free),
		.granted_at = now.wall,
		.deadline = FOREVER,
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

bool lease_covers(const Lease *lease, const Gpu *gpu)
{
	array_foreach(const GpuRef, leased, lease->gpus)
		if (gpu_ref_overlaps(leased, gpu))
			return true;
	return false;
}

bool lease_begin_end(Lease *lease, const char *reason, gint64 kill_at)
{
	lease->kill_at = MIN(lease->kill_at, kill_at);
	if (lease->deadline != FOREVER && !g_str_equal(reason, END_EXPIRED))
		lease->kill_at = MIN(lease->kill_at, lease->deadline + LEASE_EXPIRY_GRACE);
	if (lease->end_reason)
		return false;
	lease->end_reason = g_strdup(reason);
	return true;
}

static json_t *gpus_to_json(const Lease *lease)
{
	json_t *gpus = json_array();

	array_foreach(const GpuRef, gpu, lease->gpus)
		json_array_append_new(
			gpus, json_pack("{s:o, s:o, s:b, s:n}", "id", json_text(gpu->id), "pci",
					json_text(gpu->pci), "shared", false, "memory-bytes"));
	return gpus;
}

json_t *lease_to_json(const Lease *lease, uid_t viewer, Now now)
{
	const Request *request = lease->request;
	json_t *json = json_pack("{s:o}", "id", json_sprintf(LEASE_ID, lease->id));
	char *expires = NULL;

	if (lease->deadline != FOREVER)
		expires = moment_format(now.wall + (lease->deadline - now.monotonic));
	json_object_update_new(json, request_show(request, viewer));
	json_object_set_new(json, "holder", json_string(holder_name(request->holder)));
	json_object_set_new(json, "compute-percent", json_null());
	json_object_set_new(json, "gpus", gpus_to_json(lease));
	json_object_set_new(json, "enforcement",
			    json_pack("{s:s, s:s, s:n, s:n}", "confinement",
				      lease->confined ? "kernel" : "cooperative", "exclusion",
				      "cooperative", "memory", "compute"));

	json_object_set_new(json, "since", json_text_take(moment_format(lease->granted_at)));
	json_object_set_new(json, "expires", json_text_take(expires));
	json_object_set_new(json, "ending", json_text(lease->end_reason));
	return json;
}
