#include "core/selector.h"

#include "base/array.h"
#include "base/text.h"
#include "base/units.h"

const char *const selector_names[] = {
	"CUDA_VISIBLE_DEVICES",
	"CUDA_DEVICE_ORDER",
	"NVIDIA_VISIBLE_DEVICES",
	"ROCR_VISIBLE_DEVICES",
	"HIP_VISIBLE_DEVICES",
	"GPU_DEVICE_ORDINAL",
	"AMD_VISIBLE_DEVICES",
	"ZE_AFFINITY_MASK",
	"ONEAPI_DEVICE_SELECTOR",
	"SYCL_DEVICE_FILTER",
	"MESA_VK_DEVICE_SELECT",
	"DRI_PRIME",
	NULL,
};

/* One vendor's share of a lease. */
typedef struct {
	const Selection *selection;
	const char *vendor;
	unsigned count;
	bool sees_others; /* than the lease's, of this vendor; or sees those in another order */
	bool has_parts, lacks_uuids;
} Subset;

static Subset subset_of(const Selection *selection, const char *vendor)
{
	Subset subset = { selection, vendor, .sees_others = !selection->confined };
	unsigned last = 0;

	array_foreach(const Gpu, gpu, selection->inventory->gpus)
		subset.sees_others |=
			gpu->ignored && !selection->contained && gpu_is_from(gpu, vendor);

	array_foreach(const Gpu, gpu, selection->gpus) {
		if (!gpu_is_from(gpu, vendor))
			continue;
		subset.count++;
		subset.sees_others |= gpu->index < last;
		last = gpu->index;
		subset.has_parts |= gpu->part_of != NULL;
		subset.lacks_uuids |= gpu_id_is_address(gpu->id);
	}
	return subset;
}

static json_t *list_ids(const Subset *subset)
{
	GString *list = g_string_new(NULL);

	array_foreach(const Gpu, gpu, subset->selection->gpus)
		if (gpu_is_from(gpu, subset->vendor))
			text_append_item(list, ",", "%s", gpu->id);
	return json_text_take(g_string_free(list, FALSE));
}

/*
 * A runtime counts the working GPUs that the process can open. Under one of our MPS daemons it
 * counts those of the lease.
 */
static bool is_counted(const Subset *subset, const Gpu *gpu)
{
	const Selection *selection = subset->selection;

	return gpu_is_from(gpu, subset->vendor) &&
	       (g_ptr_array_find((GPtrArray *)selection->gpus, gpu, NULL) ||
		(!selection->seat && !selection->contained && !gpu->fault &&
		 (!selection->confined || gpu->ignored)));
}

/* In PCI order, unless the runtime has its own. */
static unsigned count_before(const Subset *subset, const Gpu *gpu)
{
	unsigned count = 0;

	array_foreach(const Gpu, other, subset->selection->inventory->gpus) {
		const bool before = gpu->ordinal == UNKNOWN ? other->index < gpu->index
							    : other->ordinal != UNKNOWN &&
								      other->ordinal < gpu->ordinal;

		count += before && is_counted(subset, other);
	}
	return count;
}

/* CUDA has no number for each slice. */
static bool sees_slices(const Subset *nvidia)
{
	array_foreach(const Gpu, gpu, nvidia->selection->inventory->gpus)
		if (gpu->parent && is_counted(nvidia, gpu))
			return true;
	return false;
}

static json_t *list_ordinals(const Subset *subset)
{
	GString *list = g_string_new(NULL);

	array_foreach(const Gpu, gpu, subset->selection->gpus)
		if (gpu_is_from(gpu, subset->vendor))
			text_append_item(list, ",", "%u", count_before(subset, gpu));
	return json_text_take(g_string_free(list, FALSE));
}

static void set_cuda(const Subset *nvidia, json_t *env)
{
	const Selection *selection = nvidia->selection;
	const bool integers =
		selection->seat ? selection->numbered && selection->seat->home
				: selection->confined || selection->numbered || nvidia->lacks_uuids;

	if (!integers || sees_slices(nvidia)) {
		json_object_set_new(env, "CUDA_VISIBLE_DEVICES", list_ids(nvidia));
		return;
	}
	json_object_set_new(env, "CUDA_VISIBLE_DEVICES", list_ordinals(nvidia));
	json_object_set_new(env, "CUDA_DEVICE_ORDER", json_string("PCI_BUS_ID"));
}

/* A card's partitions share its UUID. */
static void set_rocm(const Subset *amd, bool beside_cuda, json_t *env)
{
	if (beside_cuda)
		json_object_set_new(env, "HIP_VISIBLE_DEVICES", list_ordinals(amd));
	else if (amd->sees_others)
		json_object_set_new(env, "ROCR_VISIBLE_DEVICES",
				    amd->has_parts || amd->lacks_uuids ? list_ordinals(amd)
								       : list_ids(amd));
}

/* The last two make the mask count cards, not tiles, and in PCI order. */
static void set_level_zero(const Subset *intel, json_t *env)
{
	json_object_set_new(env, "ZE_AFFINITY_MASK", list_ordinals(intel));
	json_object_set_new(env, "ZE_FLAT_DEVICE_HIERARCHY", json_string("COMPOSITE"));
	json_object_set_new(env, "ZE_ENABLE_PCI_ID_DEVICE_ORDER", json_string("1"));
}

void selector_set(const Selection *selection, json_t *env)
{
	const Subset nvidia = subset_of(selection, VENDOR_NVIDIA);
	const Subset amd = subset_of(selection, VENDOR_AMD);
	const Subset intel = subset_of(selection, VENDOR_INTEL);

	if (nvidia.count)
		set_cuda(&nvidia, env);
	if (amd.count)
		set_rocm(&amd, nvidia.count > 0, env);
	if (intel.count && intel.sees_others)
		set_level_zero(&intel, env);
}
