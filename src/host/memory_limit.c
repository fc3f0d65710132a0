#include "host/memory_limit.h"

#include "base/file.h"
#include "base/units.h"
#include "host/discovery/nvml.h"

/* Lines are "REGION VALUE", and regions are "drm/PCI/vram0" or "nvidia/0000PCI/vidmem". */
static char *find_region(int dir_fd, const char *file, const Gpu *gpu)
{
	g_autofree char *text = file_read(dir_fd, file);
	g_autofree char *mark = g_strconcat(gpu->pci, "/v", NULL);
	g_auto(GStrv) lines = g_strsplit(text ?: "", "\n", -1);
	g_autofree char *region = NULL;

	for (char **line = lines; *line; line++) {
		if (!strcasestr(*line, mark))
			continue;
		/* A card with several tiles has a region for each, and no limit on their sum. */
		if (region)
			return NULL;
		region = g_strndup(*line, strcspn(*line, " "));
	}
	return g_steal_pointer(&region);
}

/*
 * Where NVIDIA's driver uses dmem, a cgroup without that controller is charged to an ancestor,
 * which is not ours to limit.
 */
bool memory_limit_is_offered(int cgroup_fd, const Gpu *gpu)
{
	if (!gpu->pci || gpu->part_of)
		return false;
	g_autofree char *own = find_region(cgroup_fd, "dmem.max", gpu);

	if (!gpu_is_from(gpu, VENDOR_NVIDIA))
		return own;
	g_autofree char *known = find_region(AT_FDCWD, "/sys/fs/cgroup/dmem.capacity", gpu);

	return gpu->limitable && (own || !known);
}

static bool set_by_dmem(const char *cgroup, const Gpu *gpu, gint64 bytes)
{
	autofd int fd = dir_open(AT_FDCWD, cgroup);
	g_autofree char *region = find_region(fd, "dmem.max", gpu);
	g_autofree char *line = g_strdup_printf("%s %" G_GINT64_FORMAT, region ?: "", bytes);

	if (!region || !file_write(fd, "dmem.max", line))
		return false;
	g_autofree char *text = file_read(fd, "dmem.max");
	g_auto(GStrv) lines = g_strsplit(text ?: "", "\n", -1);

	return g_strv_contains((const char **)lines, line);
}

/* No soft limit is set: the driver would keep that reserved after the cgroup has gone. */
static bool set_by_nvml(const Host *host, const char *cgroup, const Gpu *gpu, gint64 bytes)
{
	AbiMemoryLimits wanted = { cgroup, .hard = bytes }, found = { cgroup };
	NvmlDevice card;

	return nvml_reach(host, gpu->pci, &card, NULL) &&
	       NVML_CALL(card.nvml, "nvmlDeviceSetMemoryLimits_v1", (void *, AbiMemoryLimits *),
			 card.handle, &wanted) == CODE_SUCCESS &&
	       NVML_CALL(card.nvml, "nvmlDeviceGetMemoryLimits_v1", (void *, AbiMemoryLimits *),
			 card.handle, &found) == CODE_SUCCESS &&
	       found.hard == wanted.hard;
}

/* In whole MiB, which no driver has to round. */
bool memory_limit_set(const Host *host, const char *cgroup, const Gpu *gpu, gint64 bytes)
{
	bytes -= bytes % MEBIBYTE;
	return gpu_is_from(gpu, VENDOR_NVIDIA) ? set_by_nvml(host, cgroup, gpu, bytes)
					       : set_by_dmem(cgroup, gpu, bytes);
}
