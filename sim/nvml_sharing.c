/* The stand-in NVML's processes, compute modes and limits. */
#include "base/units.h"
#include "nvml.h"

API NvmlCode nvmlDeviceGetMemoryInfo_v2(const char *device, AbiMemoryV2 *memory)
{
	g_autoptr(json_t) values = NULL;
	const NvmlCode code = nvml_answer(device, "MemoryInfo_v2", UNKNOWN, &values);

	memory->reserved = json_integer_value(json_array_get(values, 0));
	return memory->version == ABI_MEMORY_V2 ? code : CODE_INVALID_ARGUMENT;
}

/* As on driver 580, MPS's clients are in both lists. */
static NvmlCode list_processes(const char *card, bool only_mps, unsigned *count, AbiProcess *list)
{
	const NvmlCode code = nvml_answer(card, "RunningProcesses", UNKNOWN, NULL);
	g_autoptr(GArray) uses = driver_uses(card);
	const unsigned room = *count;

	*count = 0;
	for (unsigned i = 0; i < uses->len; i++) {
		const Use *use = &g_array_index(uses, Use, i);

		if ((use->through_mps || !only_mps) && (*count)++ < room)
			list[*count - 1] = (AbiProcess){ use->pid, use->bytes, use->instance,
							 use->compute_instance };
	}
	return code ?: *count > room ? CODE_INSUFFICIENT_SIZE : CODE_SUCCESS;
}

API NvmlCode nvmlDeviceGetComputeRunningProcesses_v3(const char *card, unsigned *count,
						     AbiProcess *list)
{
	return list_processes(card, false, count, list);
}

API NvmlCode nvmlDeviceGetMPSComputeRunningProcesses_v3(const char *card, unsigned *count,
							AbiProcess *list)
{
	return list_processes(card, true, count, list);
}

API NvmlCode nvmlDeviceGetComputeMode(const char *card, unsigned *mode)
{
	g_autoptr(json_t) values = NULL;
	const NvmlCode code = nvml_answer(card, "ComputeMode", UNKNOWN, &values);
	const gint64 set = driver_setting(card, NULL);

	*mode = set == UNKNOWN ? json_integer_value(json_array_get(values, 0)) : set;
	return code;
}

API NvmlCode nvmlDeviceSetComputeMode(const char *card, unsigned mode)
{
	return nvml_answer(card, "ComputeMode", UNKNOWN, NULL)
		       ?: driver_set(card, NULL, mode) ? CODE_SUCCESS
						       : CODE_NO_PERMISSION;
}

API NvmlCode nvmlDeviceSetMemoryLimits_v1(const char *card, const AbiMemoryLimits *limits)
{
	if (!driver_is_615())
		return CODE_FUNCTION_NOT_FOUND;
	if (!g_file_test(limits->cgroup, G_FILE_TEST_IS_DIR))
		return CODE_INVALID_ARGUMENT;
	return driver_set(card, limits->cgroup, (gint64)limits->hard) ? CODE_SUCCESS
								      : CODE_NO_PERMISSION;
}

API NvmlCode nvmlDeviceGetMemoryLimits_v1(const char *card, AbiMemoryLimits *limits)
{
	limits->hard = driver_setting(card, limits->cgroup);
	return driver_is_615() ? CODE_SUCCESS : CODE_FUNCTION_NOT_FOUND;
}
