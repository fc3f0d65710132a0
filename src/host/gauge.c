#include "host/gauge.h"

#include <unistd.h>

#include "base/array.h"
#include "host/uses.h"

/* One walk through /proc serves every GPU that NVML does not speak for. */
typedef struct {
	GMutex lock;
	GPtrArray *gpus;
	json_t *found;
	gint64 done_at;
} Walk;

typedef struct {
	const Scan *scan;
	const Gpu *gpu;
	Walk *walk;
} Gauge;

static void put(json_t *readings, const char *key, gint64 value, gint64 divisor)
{
	if (value >= 0)
		json_object_set_new(readings, key, json_integer(value / divisor));
}

static void put_memory(json_t *readings, const NvmlDevice *card, const char *function,
		       const char *total_key, const char *used_key)
{
	AbiMemory memory = { 0 };

	if (NVML_CALL(card->nvml, function, (void *, AbiMemory *), card->handle, &memory) !=
	    CODE_SUCCESS)
		return;
	put(readings, total_key, (gint64)memory.total, 1);
	put(readings, used_key, (gint64)memory.used, 1);
}

static void put_errors(json_t *readings, const NvmlDevice *card, unsigned location, const char *key)
{
	unsigned long long count = 0;

	if (NVML_CALL(card->nvml, "nvmlDeviceGetMemoryErrorCounter",
		      (void *, unsigned, unsigned, unsigned, unsigned long long *), card->handle,
		      ABI_ECC_CORRECTED, ABI_ECC_VOLATILE, location, &count) == CODE_SUCCESS)
		put(readings, key, (gint64)count, 1);
}

static void read_load(json_t *readings, NvmlDevice *card)
{
	AbiUtilization rates = { 0 };
	unsigned percent, period;

	if (NVML_CALL(card->nvml, "nvmlDeviceGetUtilizationRates", (void *, AbiUtilization *),
		      card->handle, &rates) == CODE_SUCCESS) {
		put(readings, "busy-percent", rates.gpu, 1);
		put(readings, "memory-busy-percent", rates.memory, 1);
	}
	if (nvml_pair(card, "EncoderUtilization", &percent, &period))
		put(readings, "encoder-percent", percent, 1);
	if (nvml_pair(card, "DecoderUtilization", &percent, &period))
		put(readings, "decoder-percent", percent, 1);
}

static void read_card(NvmlDevice *card, json_t *readings)
{
	put(readings, "power-milliwatts", nvml_number(card, "PowerUsage"), 1);
	put(readings, "power-limit-milliwatts", nvml_number(card, "PowerManagementLimit"), 1);
	put(readings, "celsius", nvml_link_number(card, "Temperature", ABI_SENSOR_GPU), 1);
	put(readings, "max-core-mhz", nvml_link_number(card, "MaxClockInfo", ABI_CLOCK_SM), 1);
	put(readings, "max-memory-mhz", nvml_link_number(card, "MaxClockInfo", ABI_CLOCK_MEMORY),
	    1);
	put(readings, "pcie-generation", nvml_number(card, "MaxPcieLinkGeneration"), 1);
	put(readings, "pcie-lanes", nvml_number(card, "MaxPcieLinkWidth"), 1);
	put(readings, "persistence", nvml_number(card, "PersistenceMode"), 1);
	read_load(readings, card);
	put_memory(readings, card, "nvmlDeviceGetMemoryInfo", "memory-bytes", "memory-used-bytes");
	put_memory(readings, card, "nvmlDeviceGetBAR1MemoryInfo", "bar1-bytes", "bar1-used-bytes");
	put_errors(readings, card, ABI_IN_L1, "ecc-l1-errors");
	put_errors(readings, card, ABI_IN_L2, "ecc-l2-errors");
	put_errors(readings, card, ABI_IN_MEMORY, "ecc-memory-errors");
}

static void seek_proof(const Gauge *gauge, json_t *use)
{
	g_autofree char *pid = g_strdup_printf("%d", (int)json_get_number(use, "pid"));
	g_autoptr(GPtrArray) gpus = g_ptr_array_new();

	g_ptr_array_add(gpus, (Gpu *)gauge->gpu);
	g_autoptr(json_t) found = uses_find_open(gauge->scan->host, gpus, pid);

	json_object_set_new(
		use, "unproven",
		json_boolean(json_array_size(json_object_get(found, gauge->gpu->id)) == 0));
}

/* `readings` may be NULL. */
static void read_nvidia(const Gauge *gauge, json_t *readings, json_t *line)
{
	NvmlDevice card = { 0 };

	if (nvml_reach(gauge->scan->host, gauge->gpu->pci, &card, NULL)) {
		if (readings)
			read_card(&card, readings);
		json_object_set_new(line, "uses", uses_ask_nvml(&card, gauge->gpu));
	}
	json_each(use, json_object_get(line, "uses"))
		seek_proof(gauge, use);
	json_object_set_new(line, "lost", json_boolean(card.trouble));
}

/* The names are amdgpu's, and hwmon's for any driver. Reading one would wake a card that sleeps. */
static void read_sysfs(const Gauge *gauge, json_t *readings)
{
	static const struct {
		const char *file, *key;
		gint64 divisor; /* 0 for a file of the device itself */
	} files[] = {
		{ "gpu_busy_percent", "busy-percent" },
		{ "mem_busy_percent", "memory-busy-percent" },
		{ "mem_info_vram_total", "memory-bytes" },
		{ "mem_info_vram_used", "memory-used-bytes" },
		{ "temp1_input", "celsius", 1000 },
		{ "power1_input", "power-milliwatts", 1000 },
		{ "power1_average", "power-milliwatts", 1000 },
		{ "power1_cap", "power-limit-milliwatts", 1000 },
	};
	const Scan *scan = gauge->scan;
	g_autofree char *device = g_strconcat("sys/bus/pci/devices/", gauge->gpu->pci, NULL);
	g_autofree char *power = scan_text(scan, "%s/power/runtime_status", device);
	g_autoptr(GPtrArray) monitors = scan_list(scan, "%s/hwmon", device);

	for (size_t i = 0; g_strcmp0(power, "suspended") != 0 && i < G_N_ELEMENTS(files); i++)
		if (!files[i].divisor)
			put(readings, files[i].key,
			    scan_number(scan, "%s/%s", device, files[i].file), 1);
		else if (monitors->len > 0)
			put(readings, files[i].key,
			    scan_number(scan, "%s/hwmon/%s/%s", device, (char *)monitors->pdata[0],
					files[i].file),
			    files[i].divisor);
}

static void read_other(const Gauge *gauge, json_t *readings, json_t *line)
{
	Walk *walk = gauge->walk;

	if (readings)
		read_sysfs(gauge, readings);
	g_mutex_lock(&walk->lock);
	if (!walk->found || g_get_monotonic_time() > walk->done_at + GAUGE_BEAT / 2) {
		json_decref(walk->found);
		walk->found = uses_find_open(gauge->scan->host, walk->gpus, NULL);
		walk->done_at = g_get_monotonic_time();
	}
	json_object_set_new(line, "uses",
			    json_deep_copy(json_object_get(walk->found, gauge->gpu->id)));
	g_mutex_unlock(&walk->lock);
}

static void *watch_one(void *data)
{
	const Gauge *gauge = data;
	const Gpu *gpu = gauge->gpu;

	for (;; g_usleep(GAUGE_BEAT)) {
		json_t *readings = gpu->pci && !gpu->part_of ? json_object() : NULL;
		json_t *line =
			json_pack("{s:o, s:o*}", "gpu", json_text(gpu->id), "readings", readings);

		(gpu_is_from(gpu, VENDOR_NVIDIA) && gpu->pci ? read_nvidia
							     : read_other)(gauge, readings, line);
		scan_report(gauge->scan, line);
	}
	return NULL;
}

void gauge_run(const Host *host, int fd, const void *data)
{
	const GPtrArray *gpus = data;
	Walk walk = { .gpus = g_ptr_array_new() };
	Scan scan;

	scan_init(&scan, host, fd, 0);
	array_foreach(Gpu, gpu, gpus)
		if (!gpu_is_from(gpu, VENDOR_NVIDIA) || !gpu->pci)
			g_ptr_array_add(walk.gpus, gpu);
	array_foreach(const Gpu, gpu, gpus)
		g_thread_unref(
			g_thread_new("gauge", watch_one,
				     g_memdup2(&(Gauge){ &scan, gpu, &walk }, sizeof(Gauge))));
	for (;;)
		pause();
}
