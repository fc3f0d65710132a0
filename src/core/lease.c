#include "core/lease.h"

#include "base/array.h"
#include "core/sharing.h"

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
	g_free(lease->note);
	g_free(lease->shares);
	g_clear_pointer(&lease->seat, seat_free);
	g_free(lease);
}

bool lease_covers(const Lease *lease, const Gpu *gpu)
{
	array_foreach(const GpuRef, leased, lease->gpus)
		if (gpu_ref_overlaps(leased, gpu))
			return true;
	return false;
}

Share *lease_share(const Lease *lease, const Gpu *gpu)
{
	for (unsigned i = 0; lease->shares && i < lease->gpus->len; i++)
		if (gpu_ref_is(lease->gpus->pdata[i], gpu))
			return &lease->shares[i];
	return NULL;
}

gint64 lease_weight(const Lease *lease)
{
	gint64 weight = 0;

	for (unsigned i = 0; i < lease->gpus->len; i++)
		weight += lease->shares ? lease->shares[i].weight : WHOLE_GPU;
	return weight;
}

bool lease_is_capped(const Lease *lease)
{
	for (unsigned i = 0; lease->shares && i < lease->gpus->len; i++)
		if (lease->shares[i].memory != MEMORY_ANY)
			return true;
	return false;
}

bool lease_has_cap_on(const Lease *lease, const Gpu *gpu)
{
	const Share *share = lease_share(lease, gpu);

	return share && share->memory != MEMORY_ANY;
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

	for (unsigned i = 0; i < lease->gpus->len; i++) {
		const GpuRef *gpu = lease->gpus->pdata[i];
		const Share share =
			lease->shares ? lease->shares[i] : (Share){ MEMORY_ANY, .used = UNKNOWN };

		json_array_append_new(
			gpus,
			json_pack("{s:o, s:o, s:b, s:o, s:o}", "id", json_text(gpu->id), "pci",
				  json_text(gpu->pci), "shared", lease->shares != NULL,
				  "memory-bytes",
				  json_known(share.memory == MEMORY_ANY ? UNKNOWN : share.memory),
				  "memory-used-bytes", json_known(share.used)));
	}
	return gpus;
}

/* No limit on compute holds against a process that leaves MPS, or was never in it. */
static json_t *enforcement_to_json(const Lease *lease, Guards guards)
{
	const char *memory = lease->limited    ? "kernel"
			     : guards.watchdog ? "watchdog"
					       : "cooperative";

	return json_pack("{s:s, s:s, s:s?, s:s?}", "confinement",
			 lease->confined ? "kernel" : "cooperative", "exclusion",
			 guards.fence ? "kernel" : "cooperative", "memory",
			 lease_is_capped(lease) ? memory : NULL, "compute",
			 lease->compute ? "cooperative" : NULL);
}

json_t *lease_to_json(const Lease *lease, uid_t viewer, Guards guards, Now now)
{
	const Request *request = lease->request;
	const Container *container = request->container;
	json_t *json = json_pack("{s:o}", "id", json_sprintf(LEASE_ID, lease->id));
	char *expires = NULL;

	if (lease->deadline != FOREVER)
		expires = moment_format(now.wall + (lease->deadline - now.monotonic));
	json_object_update_new(json, request_show(request, viewer));
	json_object_set_new(json, "holder", json_string(holder_name(request->holder)));
	json_object_set_new(json, "container", json_text(container ? container->id : NULL));
	json_object_set_new(json, "ticket",
			    container ? json_sprintf(LEASE_ID, container->ticket) : json_null());
	json_object_set(json, "task",
			request->assignment ? request->assignment->task : json_null());
	json_object_set_new(json, "compute-percent", json_known(lease->compute ?: (gint64)UNKNOWN));
	json_object_set_new(
		json, "sharing",
		json_text(!lease->shares ? NULL
					 : sharing_mode_name(lease->seat ? SHARING_MPS
									 : SHARING_TIME_SLICE)));
	json_object_set_new(json, "gpus", gpus_to_json(lease));
	json_object_set_new(json, "enforcement", enforcement_to_json(lease, guards));
	json_object_set_new(json, "since", json_text_take(moment_format(lease->granted_at)));
	json_object_set_new(json, "expires", json_text_take(expires));
	json_object_set_new(json, "ending", json_text(lease->end_reason));
	json_object_set_new(json, "note", json_text(lease->note));
	return json;
}
