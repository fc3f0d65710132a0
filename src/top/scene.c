#include "top/scene.h"

#include "base/text.h"

Scene scene_new(void)
{
	return (Scene){ .history = history_new() };
}

void scene_clear(Scene *scene)
{
	json_decref(scene->status);
	json_decref(scene->gpus);
	json_decref(scene->leases);
	history_free(scene->history);
}

void scene_update(Scene *scene, json_t *status)
{
	json_decref(scene->status);
	json_decref(scene->gpus);
	json_decref(scene->leases);
	scene->status = status;
	scene->gpus = json_index_by_id(status, "gpus");
	scene->leases = json_index_by_id(status, "leases");
	history_record(scene->history, status);
}

json_t *scene_gpu(const Scene *scene, const char *id)
{
	return json_object_get(scene->gpus, id);
}

json_t *scene_lease(const Scene *scene, const char *id)
{
	return json_object_get(scene->leases, id);
}

const json_t *scene_stray_on(const Scene *scene, const json_t *gpu)
{
	json_each(stray, json_object_get(scene->status, "strays"))
		if (text_same(json_get_text(stray, "gpu"), json_get_text(gpu, "id")))
			return stray;
	return NULL;
}

GpuState scene_gpu_state(const json_t *gpu)
{
	if (json_get_text(gpu, "health-reason"))
		return GPU_FAILED;
	if (json_get_flag(gpu, "drained"))
		return GPU_DRAINED;
	if (json_array_size(json_object_get(gpu, "leases")) > 0)
		return GPU_LEASED;
	return json_get_text(gpu, "delegated-to") ? GPU_DELEGATED : GPU_FREE;
}

const char *scene_state_name(GpuState state)
{
	static const char *const names[GPU_STATES] = {
		[GPU_FAILED] = "failed",       [GPU_DRAINED] = "drained", [GPU_LEASED] = "leased",
		[GPU_DELEGATED] = "delegated", [GPU_FREE] = "free",
	};

	return names[state];
}
