/*
 * The stand-in libnvidia-ml.so.1. It answers from the simulated host's file, and like the real one
 * gives no handle to a card whose node the caller may not open.
 */
#include <errno.h>
#include <signal.h>

#include "base/array.h"
#include "base/file.h"
#include "base/units.h"
#include "spec.h"

/* NVIDIA's header is the declaration of each of these. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#define API __attribute__((visibility("default")))

enum {
	SUCCESS = 0,
	UNINITIALIZED = 1,
	NOT_SUPPORTED = 3,
	NO_PERMISSION = 4,
	NOT_FOUND = 6,
	INSUFFICIENT_SIZE = 7,
	DRIVER_NOT_LOADED = 9,
	GPU_IS_LOST = 15,
};

typedef struct {
	unsigned long long total, free, used;
} Memory;

static Spec *spec;

static char *in_root(const char *name)
{
	g_autofree char *root = g_path_get_dirname(g_getenv(SPEC_VARIABLE));

	return g_build_filename(root, name, NULL);
}

/* So that one can see how often the driver is woken. */
static void log_start(void)
{
	g_autofree char *path = in_root("nvml.log");
	autofd int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);

	fd_write_all(fd, "init\n", strlen("init\n"));
}

API int nvmlInit_v2(void)
{
	if (!spec && g_getenv(SPEC_VARIABLE))
		spec = spec_load(g_getenv(SPEC_VARIABLE), NULL);
	if (!spec || g_str_equal(spec->nvml, "fails"))
		return DRIVER_NOT_LOADED;
	log_start();
	while (g_str_equal(spec->nvml, "hangs"))
		pause();
	if (g_str_equal(spec->nvml, "crashes"))
		raise(SIGKILL);
	return SUCCESS;
}

API int nvmlShutdown(void)
{
	g_clear_pointer(&spec, spec_free);
	return SUCCESS;
}

API const char *nvmlErrorString(int code)
{
	return code == DRIVER_NOT_LOADED ? "Driver Not Loaded" : "Unknown Error";
}

static int open_device(const SpecDevice *device, const SpecDevice **handle)
{
	g_autofree char *name = g_strdup_printf("dev/nvidia%d", (int)device->minor);
	g_autofree char *node = in_root(name);

	if (device->lost)
		return GPU_IS_LOST;
	if (access(node, R_OK | W_OK) < 0 && errno != ENOENT)
		return NO_PERMISSION;
	*handle = device;
	return SUCCESS;
}

API int nvmlDeviceGetHandleByPciBusId_v2(const char *address, const SpecDevice **handle)
{
	if (!spec)
		return UNINITIALIZED;
	array_foreach(const SpecDevice, device, spec->devices)
		if (spec_is_nvidia(device) && g_ascii_strcasecmp(device->pci, address) == 0)
			return open_device(device, handle);
	return NOT_FOUND;
}

static int give_text(const char *text, char *buffer, unsigned size)
{
	if (!text)
		return NOT_SUPPORTED;
	return g_strlcpy(buffer, text, size) < size ? SUCCESS : INSUFFICIENT_SIZE;
}

static int give_choice(const char *text, const char *const *choices, unsigned *choice)
{
	if (!text)
		return NOT_SUPPORTED;
	for (*choice = 0; !g_str_equal(choices[*choice], text);)
		(*choice)++;
	return SUCCESS;
}

API int nvmlDeviceGetUUID(const SpecDevice *device, char *buffer, unsigned size)
{
	return give_text(device->id, buffer, size);
}

API int nvmlDeviceGetName(const SpecDevice *device, char *buffer, unsigned size)
{
	return give_text(device->name, buffer, size);
}

API int nvmlDeviceGetSerial(const SpecDevice *device, char *buffer, unsigned size)
{
	return give_text(device->serial, buffer, size);
}

API int nvmlDeviceGetComputeMode(const SpecDevice *device, unsigned *mode)
{
	return give_choice(device->compute_mode ?: "Default", spec_compute_modes, mode);
}

API int nvmlDeviceGetDisplayMode(const SpecDevice *device, unsigned *mode)
{
	return give_choice(device->display_mode, spec_display_modes, mode);
}

API int nvmlDeviceGetMemoryInfo(const SpecDevice *device, Memory *memory)
{
	if (device->memory_bytes == UNKNOWN)
		return NOT_SUPPORTED;
	*memory = (Memory){ .total = device->memory_bytes, .free = device->memory_bytes };
	return SUCCESS;
}

API int nvmlDeviceGetCudaComputeCapability(const SpecDevice *device, int *major, int *minor)
{
	char *dot = NULL;

	if (!device->compute_capability)
		return NOT_SUPPORTED;
	*major = (int)g_ascii_strtoll(device->compute_capability, &dot, 10);
	*minor = (int)g_ascii_strtoll(dot + 1, NULL, 10);
	return SUCCESS;
}
