#include "core/gpu_ref.h"

#include "base/text.h"

GpuRef *gpu_ref_new(const char *id, const char *pci, const char *part_of, const char *name)
{
	GpuRef *ref = g_new(GpuRef, 1);

	*ref = (GpuRef){ g_strdup(id), g_strdup(pci), g_strdup(part_of), g_strdup(name) };
	return ref;
}

GpuRef *gpu_ref_to(const Gpu *gpu)
{
	return gpu_ref_new(gpu->id, gpu->pci, gpu->part_of, gpu->name);
}

GpuRef *gpu_ref_to_card(const Gpu *gpu)
{
	return gpu->part_of ? gpu_ref_new(gpu->parent, gpu->part_of, NULL, NULL) : gpu_ref_to(gpu);
}

void gpu_ref_free(GpuRef *ref)
{
	g_free(ref->id);
	g_free(ref->pci);
	g_free(ref->part_of);
	g_free(ref->name);
	g_free(ref);
}

bool gpu_ref_is(const GpuRef *ref, const Gpu *gpu)
{
	/* The parts of a card share its address, unless they are SR-IOV functions. */
	const bool own_addresses =
		!text_same(ref->pci, ref->part_of) && !text_same(gpu->pci, gpu->part_of);

	/* A driver may tell a UUID only once the card has been opened, and forget it on a fault. */
	if (own_addresses && gpu_id_is_address(ref->id) != gpu_id_is_address(gpu->id))
		return text_same(ref->pci, gpu->pci);
	return g_str_equal(ref->id, gpu->id);
}

bool gpu_ref_overlaps(const GpuRef *ref, const Gpu *gpu)
{
	if (!ref->part_of != !gpu->part_of)
		return text_same(ref->part_of ?: ref->pci, gpu->part_of ?: gpu->pci);
	return gpu_ref_is(ref, gpu);
}
