#include "host/nvml.h"

#include <dlfcn.h>

#define LIBRARY "libnvidia-ml.so.1"

enum {
	NVML_SUCCESS = 0,
	NVML_FUNCTION_NOT_FOUND = 13,
	NVML_GPU_IS_LOST = 15,
	TEXT_SIZE = 96
};

typedef struct NvmlDevice *Device;

typedef struct {
	unsigned long long total, free, used;
} Memory;

struct Nvml {
	void *library;
};

/* Calls a function by name. Its parameters' types are those of the arguments given. */
#define CALL(nvml, name, Parameters, ...)                                     \
	({                                                                    \
		int(*function_) Parameters = dlsym((nvml)->library, name);    \
		function_ ? function_(__VA_ARGS__) : NVML_FUNCTION_NOT_FOUND; \
	})

static const char *explain(const Nvml *nvml, int code)
{
	const char *(*error_string)(int) = dlsym(nvml->library, "nvmlErrorString");

	return error_string ? error_string(code) : "unknown error";
}

Nvml *nvml_open(GError **error)
{
	Nvml nvml = { .library = dlopen(LIBRARY, RTLD_LAZY) };

	if (!nvml.library) {
		fail(error, ERROR_FAILED, "cannot load NVML: %s", dlerror());
		return NULL;
	}
	int code = CALL(&nvml, "nvmlInit_v2", (void));

	if (code != NVML_SUCCESS) {
		fail(error, ERROR_FAILED, "cannot start NVML: %s (%d)", explain(&nvml, code), code);
		return NULL;
	}
	return g_memdup2(&nvml, sizeof(nvml));
}

void nvml_close(Nvml *nvml)
{
	CALL(nvml, "nvmlShutdown", (void));
	g_free(nvml);
}

static void read_text(const Nvml *nvml, Device device, const char *name, char **field)
{
	char text[TEXT_SIZE + 1] = "";

	if (CALL(nvml, name, (Device, char *, unsigned), device, text, TEXT_SIZE) == NVML_SUCCESS &&
	    *text)
		gpu_set(field, text);
}

static void read_choice(const Nvml *nvml, Device device, const char *name,
			const char *const *choices, char **field)
{
	unsigned choice = 0;

	if (CALL(nvml, name, (Device, unsigned *), device, &choice) == NVML_SUCCESS &&
	    choice < g_strv_length((char **)choices))
		gpu_set(field, choices[choice]);
}

static void read_memory(const Nvml *nvml, Device device, Gpu *gpu)
{
	Memory memory = { 0 };
	int code = CALL(nvml, "nvmlDeviceGetMemoryInfo", (Device, Memory *), device, &memory);

	/* Parts with unified memory may answer with a total of 0. */
	if (code == NVML_SUCCESS && memory.total > 0)
		gpu->memory_bytes = (gint64)memory.total;
}

static void read_capability(const Nvml *nvml, Device device, Gpu *gpu)
{
	int major = 0, minor = 0;

	if (CALL(nvml, "nvmlDeviceGetCudaComputeCapability", (Device, int *, int *), device, &major,
		 &minor) == NVML_SUCCESS)
		gpu->compute_capability = g_strdup_printf("%d.%d", major, minor);
}

void nvml_describe(const Nvml *nvml, Gpu *gpu)
{
	/* As nvidia-smi spells them. */
	static const char *const compute_modes[] = { "Default", "Exclusive_Thread", "Prohibited",
						     "Exclusive_Process", NULL };
	static const char *const display_modes[] = { "Disabled", "Enabled", NULL };
	Device device = NULL;
	int code = CALL(nvml, "nvmlDeviceGetHandleByPciBusId_v2", (const char *, Device *),
			gpu->pci, &device);

	if (code == NVML_GPU_IS_LOST)
		gpu_set(&gpu->fault, "it has fallen off the bus; see 'dmesg', and reboot the host");
	if (code != NVML_SUCCESS)
		return;
	read_text(nvml, device, "nvmlDeviceGetUUID", &gpu->id);
	read_text(nvml, device, "nvmlDeviceGetName", &gpu->name);
	read_text(nvml, device, "nvmlDeviceGetSerial", &gpu->serial);
	read_choice(nvml, device, "nvmlDeviceGetComputeMode", compute_modes, &gpu->compute_mode);
	read_choice(nvml, device, "nvmlDeviceGetDisplayMode", display_modes, &gpu->display_mode);
	read_memory(nvml, device, gpu);
	read_capability(nvml, device, gpu);
}
