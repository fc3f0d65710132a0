#include "core/offer.h"

#include "base/array.h"
#include "core/pass.h"

unsigned offer_compute(const Gpu *gpu)
{
	return MAX(100 / MAX(gpu->max_leases, 1), 1);
}

static bool is_held_back(const Pass *pass, const Gpu *gpu)
{
	for (unsigned i = 0; i < pass->free->len; i++) {
		const FreeGpu *entry = &g_array_index(pass->free, FreeGpu, i);

		if (entry->gpu == gpu)
			return entry->held_for;
	}
	return false;
}

static char *object_to_any_use(const Pass *pass, const Gpu *gpu)
{
	if (gpu_trouble(gpu))
		return g_strdup(gpu_trouble(gpu));
	if (gpu->drained)
		return g_strjoin(": ", "it is drained", gpu->drain_reason, NULL);
	return g_strdup(is_held_back(pass, gpu) ? "it is held back for a request in gpuward's queue"
						: NULL);
}

static char *name_holder(const Lease *lease)
{
	return g_strdup_printf("it is %s %s (gpuward's lease " LEASE_ID ")",
			       lease->shares ? "shared by" : "leased to",
			       lease->request->user->name, lease->id);
}

static char *object_to_whole(const Pass *pass, const Gpu *gpu, Holder scheduler)
{
	const Lease *lease = pool_holder(pass->queue->pool, gpu);
	const bool own = lease && !lease->shares && lease->request->holder == scheduler;

	return object_to_any_use(pass, gpu) ?: lease && !own ? name_holder(lease) : NULL;
}

static char *object_to_shares(const Pass *pass, const Gpu *gpu, Holder scheduler)
{
	const bool one_server = sharing_has_one_server(&pass->queue->policy->sharing, gpu);

	array_foreach(const Lease, lease, pool_holders(pass->queue->pool, gpu))
		if (!lease_share(lease, gpu) ||
		    lease_has_cap_on(lease, gpu) != (gpu->memory_bytes != UNKNOWN) ||
		    (one_server && lease->request->holder != scheduler))
			return name_holder(lease);
	return object_to_any_use(pass, gpu) ?: g_strdup(gpu->mps_fault);
}

static json_t *offer_shares(const Pass *pass, const Gpu *gpu, Holder scheduler)
{
	const Pool *pool = pass->queue->pool;
	const gint64 size = gpu->memory_bytes == UNKNOWN ? UNKNOWN : sharing_usual_size(gpu);

	if (gpu->memory_bytes != UNKNOWN && size < MEBIBYTE)
		return json_null();
	char *objection = object_to_shares(pass, gpu, scheduler);
	const gint64 places =
		objection ? 0 : (gint64)gpu->max_leases - pool_holders(pool, gpu)->len;
	const gint64 fit = size == UNKNOWN ? places
					   : room_unreserved(pool, gpu) /
						     share_cost(size, gpu->sharing == SHARING_MPS);

	return json_pack("{s:i, s:o, s:i, s:I, s:o}", "count", gpu->max_leases, "memory-bytes",
			 json_known(size), "compute-percent", offer_compute(gpu), "vacant",
			 (json_int_t)MAX(MIN(places, fit), 0), "withdrawn",
			 json_text_take(objection ?: g_strdup("other shares have its room")));
}

json_t *offers_to_json(Queue *queue, Holder scheduler, gint64 now)
{
	g_auto(Pass) pass = pass_begin(queue, now);
	json_t *offers = json_array();

	pass_go_by_all(&pass);
	array_foreach(const Gpu, gpu, queue->pool->inventory->gpus) {
		if (gpu->ignored || gpu_is_kept_from(gpu, holder_name(scheduler)))
			continue;
		json_t *offer = gpu_to_json(gpu);

		json_object_set_new(offer, "withdrawn",
				    json_text_take(object_to_whole(&pass, gpu, scheduler)));
		json_object_set_new(offer, "shares",
				    gpu_is_shareable(gpu) ? offer_shares(&pass, gpu, scheduler)
							  : json_null());
		json_array_append_new(offers, offer);
	}
	return offers;
}
