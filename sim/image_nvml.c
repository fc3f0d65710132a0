/* What NVML would answer on a described host. A question with no answer here is not supported. */
#include "base/array.h"
#include "base/text.h"
#include "base/units.h"
#include "host/discovery/nvml_abi.h"
#include "image.h"

enum { MAX_SLICES = 7 };

static void put_text(json_t *image, const char *device, const char *function, const char *text)
{
	if (text)
		image_put(image, "nvml", json_pack("[s]", text), "%s %s", device, function);
}

static void put_number(json_t *image, const char *device, const char *function, gint64 number)
{
	if (number != UNKNOWN)
		image_put(image, "nvml", json_pack("[I]", (json_int_t)number), "%s %s", device,
			  function);
}

static gint64 position(const char *const *choices, const char *choice)
{
	for (gint64 i = 0; choice && choices[i]; i++)
		if (g_str_equal(choices[i], choice))
			return i;
	return UNKNOWN;
}

static void put_links(json_t *image, const SpecDevice *device)
{
	const char *pci = device->pci;
	unsigned link = 0;

	json_each(end, device->nvlinks) {
		const bool to_switch = g_str_equal(json_string_value(end), "switch");

		image_put(image, "nvml", json_pack("[i]", true), "%s NvLinkState %u", pci, link);
		image_put(image, "nvml", json_pack("[i]", to_switch ? ABI_REMOTE_SWITCH : 0),
			  "%s NvLinkRemoteDeviceType %u", pci, link);
		if (!to_switch)
			image_put(image, "nvml", json_pack("[O]", end),
				  "%s NvLinkRemotePciInfo_v2 %u", pci, link);
		link++;
	}
}

/* As on a real card, the indexes have gaps. */
static void put_slices(json_t *image, const SpecDevice *device)
{
	const char *pci = device->pci;
	const unsigned count = MAX(device->parts->len, MAX_SLICES);
	unsigned index = count - device->parts->len;

	image_put(image, "nvml", json_pack("[i, i]", true, true), "%s MigMode", pci);
	put_number(image, pci, "MaxMigDeviceCount", count);
	for (unsigned gap = 0; gap < index; gap++)
		image_put(image, "nvml", json_integer(CODE_NOT_FOUND),
			  "%s MigDeviceHandleByIndex %u", pci, gap);
	array_foreach(const SpecPart, slice, device->parts) {
		g_autofree char *name = g_strdup_printf("%s/%u", pci, index);

		image_put(image, "nvml", json_array(), "%s MigDeviceHandleByIndex %u", pci,
			  index++);
		put_text(image, name, "UUID", slice->id);
		put_text(image, name, "Name", slice->name);
		put_number(image, name, "MemoryInfo", slice->memory_bytes);
		put_number(image, name, "GpuInstanceId", slice->gpu_instance);
		put_number(image, name, "ComputeInstanceId", slice->compute_instance);
	}
}

/* Power and heat follow the load. As on many real cards, the caches have no count of errors. */
static void put_readings(json_t *image, const char *pci, gint64 busy_percent)
{
	const int load = (int)MAX(busy_percent, 0);
	const struct {
		const char *question;
		int first, second;
	} readings[] = {
		{ "PowerUsage", 21500 + load * 1200 },
		{ "PowerManagementLimit", 150000 },
		{ "Temperature 0", 34 + load * 2 / 5 },
		{ "PersistenceMode", 1 },
		{ "MaxClockInfo 1", 1695 },
		{ "MaxClockInfo 2", 6251 },
		{ "MaxPcieLinkGeneration", 4 },
		{ "MaxPcieLinkWidth", 16 },
		{ "UtilizationRates", busy_percent == UNKNOWN ? 3 : load, 1 },
		{ "BAR1MemoryInfo", 32768, 2 },
		{ "EncoderUtilization" },
		{ "DecoderUtilization" },
		{ "MemoryErrorCounter 2" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(readings); i++)
		image_put(image, "nvml", json_pack("[i, i]", readings[i].first, readings[i].second),
			  "%s %s", pci, readings[i].question);
}

static void put_card(json_t *image, const SpecDevice *device)
{
	const char *pci = device->pci;
	g_auto(GStrv) capability = g_strsplit(device->compute_capability ?: "", ".", -1);

	/* A key without a function answers every question about the card. */
	if (g_str_equal(device->nvml, "lost"))
		image_put(image, "nvml", json_integer(CODE_GPU_IS_LOST), "%s", pci);
	if (g_str_equal(device->nvml, "hangs"))
		image_put(image, "nvml", json_integer(ANSWER_HANGS), "%s", pci);
	if (g_str_equal(device->nvml, "unknown"))
		return;
	image_put(image, "nvml", json_array(), "%s HandleByPciBusId_v2", pci);
	put_text(image, pci, "UUID", device->id);
	put_text(image, pci, "Name", device->name);
	put_text(image, pci, "Serial", device->serial);
	put_number(image, pci, "MinorNumber", device->minor);
	put_number(image, pci, "MemoryInfo", device->memory_bytes);
	put_number(image, pci, "MemoryInfo_v2", device->reserved_bytes);
	if (!g_str_equal(device->nvml, "discreet"))
		image_put(image, "nvml", json_array(), "%s RunningProcesses", pci);
	put_number(image, pci, "ComputeMode",
		   position(spec_compute_modes, device->compute_mode ?: "Default"));
	put_number(image, pci, "DisplayMode", position(spec_display_modes, device->display_mode));
	if (*capability)
		image_put(image, "nvml",
			  json_pack("[I, I]", (json_int_t)text_to_number(capability[0]),
				    (json_int_t)text_to_number(capability[1])),
			  "%s CudaComputeCapability", pci);
	put_readings(image, pci, device->busy_percent);
	put_links(image, device);
	if (device->parts_as_written)
		put_slices(image, device);
}

void image_add_nvml(json_t *image, const Spec *spec)
{
	const char *library = spec->library_version ?: spec->driver_version;

	image_put(image, "nvml", json_pack("[s]", library), "LibraryVersion");
	if (g_str_equal(spec->nvml, "fails"))
		image_put(image, "nvml", json_integer(CODE_DRIVER_NOT_LOADED), "Init");
	else if (!g_str_equal(library, spec->driver_version))
		image_put(image, "nvml", json_integer(CODE_LIB_RM_VERSION_MISMATCH), "Init");
	else
		image_put(image, "nvml", json_array(), "Init");

	/* The empty key answers every question. */
	if (g_str_equal(spec->nvml, "hangs") || g_str_equal(spec->nvml, "crashes"))
		image_put(image, "nvml",
			  json_integer(g_str_equal(spec->nvml, "hangs") ? ANSWER_HANGS
									: ANSWER_CRASHES),
			  "%s", "");
	array_foreach(const SpecDevice, device, spec->devices)
		if (spec_runs_on(device, "nvidia"))
			put_card(image, device);
}
