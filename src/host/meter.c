#include "host/meter.h"

#include "base/array.h"
#include "host/uses.h"

/* `uses` may be NULL. */
static void report(const Scan *scan, const Gpu *gpu, json_t *uses)
{
	bool blind = false;

	json_each(use, uses)
		blind |= json_get_flag(use, "blind");
	scan_report(scan, json_pack("{s:o, s:O?}", "gpu", json_text(gpu->id), "uses",
				    blind ? NULL : uses));
}

static void read_nvidia(const Scan *scan, const Gpu *gpu)
{
	NvmlDevice card;
	g_autoptr(json_t) uses =
		nvml_reach(scan->host, gpu->pci, &card, NULL) ? uses_ask_nvml(&card, gpu) : NULL;

	report(scan, gpu, uses);
}

static void read_drm(const Scan *scan, const GPtrArray *gpus)
{
	g_autoptr(json_t) found = uses_find_open(scan->host, gpus, NULL);

	array_foreach(const Gpu, gpu, gpus)
		report(scan, gpu, json_object_get(found, gpu->id));
}

void meter_run(const Host *host, int fd, const void *data)
{
	const GPtrArray *gpus = data;
	Scan scan;

	scan_init(&scan, host, fd, 0);
	for (;; g_usleep(METER_BEAT))
		if (gpu_is_from(gpus->pdata[0], VENDOR_NVIDIA))
			read_nvidia(&scan, gpus->pdata[0]);
		else
			read_drm(&scan, gpus);
}
