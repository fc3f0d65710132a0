#include "spec.h"

#include "base/array.h"
#include "base/units.h"
#include "fields.h"

#define ADDRESS "[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\\.[0-7]"
#define AN_ADDRESS "^" ADDRESS "$", "0000:3b:00.0"
#define A_VERSION "^\\d+(\\.\\d+)+$", "550.163.01"
#define DRM_MINOR .most = 0xfffff

const char *const spec_compute_modes[] = { "Default", "Exclusive_Thread", "Prohibited",
					   "Exclusive_Process", NULL };
const char *const spec_display_modes[] = { "Disabled", "Enabled", NULL };
static const char *const host_behaviours[] = { "works", "fails", "hangs", "crashes", NULL };
static const char *const card_behaviours[] = {
	"works", "lost", "unknown", "hangs", "discreet", NULL
};

#define PART(member) offsetof(SpecPart, member)
#define DEVICE(member) offsetof(SpecDevice, member)

static const Field part_fields[] = {
	{ "id", TEXT, PART(id), "^MIG-[0-9a-f-]{1,64}$", "MIG-5e1c7a42" },
	{ "name", TEXT, PART(name) },
	{ "gpu-instance", NUMBER, PART(gpu_instance), .most = 14 },
	{ "compute-instance", NUMBER, PART(compute_instance), .most = 7 },
	{ "card", NUMBER, PART(card), DRM_MINOR },
	{ "render", NUMBER, PART(render), DRM_MINOR },
	{ "memory-bytes", NUMBER, PART(memory_bytes), .most = G_MAXINT64 },
	{ 0 },
};

static const Field device_fields[] = {
	{ "pci", TEXT, DEVICE(pci), AN_ADDRESS },
	{ "platform", TEXT, DEVICE(platform), "^\\w[\\w.-]*$", "fb000000.gpu" },
	{ "compatible", TEXT, DEVICE(compatible), "^[\\w,.-]+$", "arm,mali-valhall" },
	{ "vendor", TEXT, DEVICE(vendor), "^0x[0-9a-f]{4}$", "0x10de" },
	{ "device", TEXT, DEVICE(device), "^0x[0-9a-f]{4}$", "0x2236" },
	{ "class", TEXT, DEVICE(class), "^0x[0-9a-f]{6}$", "0x030200" },
	{ "driver", TEXT, DEVICE(driver), "^[\\w-]*$", "nvidia" },
	{ "physical", TEXT, DEVICE(physical), AN_ADDRESS },
	{ "bridges", TEXTS, DEVICE(bridges), AN_ADDRESS },
	{ "nvlinks", TEXTS, DEVICE(nvlinks), "^(" ADDRESS "|switch)$", "0000:3b:00.0" },
	{ "hive", TEXT, DEVICE(hive), "^\\d{1,20}$", "1234567890" },
	{ "id", TEXT, DEVICE(id), "^GPU-[0-9a-f-]{1,64}$", "GPU-b75c47d9" },
	{ "name", TEXT, DEVICE(name) },
	{ "serial", TEXT, DEVICE(serial) },
	{ "compute-capability", TEXT, DEVICE(compute_capability), "^\\d{1,3}\\.\\d{1,3}$", "8.6" },
	{ "compute-mode", TEXT, DEVICE(compute_mode), .choices = spec_compute_modes },
	{ "display-mode", TEXT, DEVICE(display_mode), .choices = spec_display_modes },
	{ "nvml", TEXT, DEVICE(nvml), .choices = card_behaviours },
	{ "memory-bytes", NUMBER, DEVICE(memory_bytes), .most = G_MAXINT64 },
	{ "reserved-bytes", NUMBER, DEVICE(reserved_bytes), .most = G_MAXINT64 },
	{ "busy-percent", NUMBER, DEVICE(busy_percent), .most = 100 },
	{ "numa", NUMBER, DEVICE(numa), .most = 1023 },
	{ "minor", NUMBER, DEVICE(minor), .most = 247 },
	{ "card", NUMBER, DEVICE(card), DRM_MINOR },
	{ "render", NUMBER, DEVICE(render), DRM_MINOR },
	{ "asleep", FLAG, DEVICE(asleep) },
	{ "parts", OBJECTS, DEVICE(parts_as_written) },
	{ 0 },
};

static const Field host_fields[] = {
	{ "description", TEXT, offsetof(Spec, description) },
	{ "driver-version", TEXT, offsetof(Spec, driver_version), A_VERSION },
	{ "library-version", TEXT, offsetof(Spec, library_version), A_VERSION },
	{ "nvml", TEXT, offsetof(Spec, nvml), .choices = host_behaviours },
	{ "devices", OBJECTS, offsetof(Spec, devices_as_written) },
	{ 0 },
};

bool spec_runs_on(const SpecDevice *device, const char *driver)
{
	return device->pci && g_str_equal(device->driver, driver);
}

static bool claim(GHashTable *taken, const char *name, GError **error)
{
	return !name || g_hash_table_add(taken, g_strdup(name)) ||
	       fail(error, ERROR_FAILED, "%s is given twice", name);
}

static bool claim_number(GHashTable *taken, const char *what, gint64 number, GError **error)
{
	g_autofree char *name =
		number == UNKNOWN ? NULL : g_strdup_printf("%s %d", what, (int)number);

	return claim(taken, name, error);
}

static bool claim_drm(GHashTable *taken, gint64 card, gint64 render, GError **error)
{
	return claim_number(taken, "DRM minor", card, error) &&
	       claim_number(taken, "DRM minor", render, error);
}

static bool read_part(SpecDevice *device, json_t *object, GHashTable *taken, GError **error)
{
	SpecPart *part = g_new0(SpecPart, 1);
	const bool first = device->parts->len == 0;

	g_ptr_array_add(device->parts, part);
	if (!fields_read(part_fields, object, part, error))
		return false;
	part->compute_instance = MAX(part->compute_instance, 0);
	if (spec_runs_on(device, "nvidia") && (!part->id || part->gpu_instance == UNKNOWN))
		return fail(error, ERROR_FAILED, "a MIG slice needs 'id' and 'gpu-instance'");
	if (spec_runs_on(device, "amdgpu") &&
	    (first != (part->render == UNKNOWN) || device->parts->len > 8))
		return fail(error, ERROR_FAILED,
			    "a card has up to 8 partitions, and all but the first need 'render'");
	return claim(taken, part->id, error) && claim_drm(taken, part->card, part->render, error);
}

static bool read_device(Spec *spec, json_t *object, GHashTable *taken, GError **error)
{
	SpecDevice *device = g_new(SpecDevice, 1);

	*device = (SpecDevice){ .vendor = "0x10de",
				.class = "0x030000",
				.driver = "nvidia",
				.nvml = "works",
				.parts = array_new(g_free) };
	g_ptr_array_add(spec->devices, device);
	if (!fields_read(device_fields, object, device, error))
		return false;
	if (!device->pci == !device->platform)
		return fail(error, ERROR_FAILED, "it needs either 'pci' or 'platform'");
	if (spec_runs_on(device, "nvidia") &&
	    (!device->id || !device->name || device->minor == UNKNOWN))
		return fail(error, ERROR_FAILED, "an NVIDIA card needs 'id', 'name' and 'minor'");
	json_each(part, device->parts_as_written)
		if (!read_part(device, part, taken, error))
			return fail_within(error, "part %u", device->parts->len);
	return claim(taken, device->pci ?: device->platform, error) &&
	       (device->physical || claim(taken, device->id, error)) &&
	       claim_number(taken, "minor", device->minor, error) &&
	       claim_drm(taken, device->card, device->render, error);
}

static void device_free(SpecDevice *device)
{
	g_ptr_array_unref(device->parts);
	g_free(device);
}

Spec *spec_read(json_t *document, GError **error)
{
	g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(Spec) spec = g_new(Spec, 1);

	*spec = (Spec){ .driver_version = "550.163.01",
			.nvml = "works",
			.devices = array_new(device_free) };
	if (!fields_read(host_fields, document, spec, error))
		return NULL;
	if (!spec->devices_as_written) {
		fail(error, ERROR_FAILED, "'devices' is missing");
		return NULL;
	}
	json_each(device, spec->devices_as_written) {
		if (!read_device(spec, device, taken, error)) {
			fail_within(error, "device %u", spec->devices->len);
			return NULL;
		}
	}
	return g_steal_pointer(&spec);
}

void spec_free(Spec *spec)
{
	g_ptr_array_unref(spec->devices);
	g_free(spec);
}
