/* What the kernel and each driver would show of a described host. */
#include "base/array.h"
#include "base/text.h"
#include "base/units.h"
#include "image.h"

#define KFD_NODES "sys/class/kfd/kfd/topology/nodes"
#define CAPABILITIES "proc/driver/nvidia/capabilities"

/* In pieces, because "??-" is a trigraph. */
/* clang-format off */
#define UNREAD_UUID "GPU-????????" "-????" "-????" "-????" "-????????????"
/* clang-format on */

typedef struct {
	json_t *image;
	unsigned kfd_nodes;
	GString *capacities; /* dmem's */
} Composer;

static G_GNUC_PRINTF(4, 5) void put_file(json_t *image, const char *directory, const char *name,
					 const char *format, ...)
{
	image_put(image, "files", json_text_take(FORMAT_ARGUMENTS(format)), "%s/%s", directory,
		  name);
}

static void put_text(json_t *image, const char *directory, const char *name, const char *text)
{
	if (text)
		put_file(image, directory, name, "%s", text);
}

static void put_drm_node(json_t *image, const char *device, const char *prefix, gint64 minor)
{
	if (minor == UNKNOWN)
		return;
	g_autofree char *name = g_strdup_printf("%s%d", prefix, (int)minor);

	image_put(image, "links", json_text(device), "%s/drm/%s/device", device, name);
	image_put(image, "links", json_sprintf("%s/drm/%s", device, name), "sys/class/drm/%s",
		  name);
	image_put(image, "nodes", json_true(), "dev/dri/%s", name);
}

static void put_drm(json_t *image, const char *device, gint64 card, gint64 render)
{
	put_drm_node(image, device, "card", card);
	put_drm_node(image, device, "renderD", render);
}

static void put_capability(json_t *image, const char *directory, const char *name, gint64 minor,
			   unsigned mode)
{
	put_file(image, directory, name,
		 "DeviceFileMinor: %d\nDeviceFileMode: %u\nDeviceFileModify: 1", (int)minor, mode);
	image_put(image, "nodes", json_true(), "dev/nvidia-caps/nvidia-cap%d", (int)minor);
}

static void put_slice(json_t *image, const SpecDevice *device, const SpecPart *slice)
{
	const gint64 minor = 3 + 135 * device->minor + 9 * slice->gpu_instance;
	g_autofree char *outer = g_strdup_printf(CAPABILITIES "/gpu%d/mig/gi%d", (int)device->minor,
						 (int)slice->gpu_instance);
	g_autofree char *inner = g_strdup_printf("%s/ci%d", outer, (int)slice->compute_instance);

	put_capability(image, CAPABILITIES "/mig", "config", 1, 0400);
	put_capability(image, CAPABILITIES "/mig", "monitor", 2, 0444);
	put_capability(image, outer, "access", minor, 0444);
	put_capability(image, inner, "access", minor + 1 + slice->compute_instance, 0444);
}

static void put_nvidia(json_t *image, const Spec *spec, const SpecDevice *device)
{
	static const char *const shared[] = { "ctl", "-modeset", "-uvm", "-uvm-tools" };
	g_autofree char *directory = g_build_filename("proc/driver/nvidia/gpus", device->pci, NULL);

	put_file(image, "proc/driver/nvidia", "version",
		 "NVRM version: NVIDIA UNIX x86_64 Kernel Module  %s  Mon Jan  5 2026\n"
		 "GCC version:  gcc version 12.2.0",
		 spec->driver_version);
	put_text(image, "sys/module/nvidia", "version", spec->driver_version);
	put_file(image, directory, "information",
		 "Model: \t\t %s\nIRQ:   \t\t 42\nGPU UUID: \t %s\nVideo BIOS: \t 94.02.5c.00.04\n"
		 "Bus Type: \t PCIe\nDMA Size: \t 47 bits\nDMA Mask: \t 0x7fffffffffff\n"
		 "Bus Location: \t %s\nDevice Minor: \t %d\nGPU Excluded:\t No",
		 device->asleep ? "Unknown" : device->name,
		 device->asleep ? UNREAD_UUID : device->id, device->pci, (int)device->minor);
	image_put(image, "nodes", json_true(), "dev/nvidia%d", (int)device->minor);
	for (size_t i = 0; i < G_N_ELEMENTS(shared); i++)
		image_put(image, "nodes", json_true(), "dev/nvidia%s", shared[i]);
	array_foreach(const SpecPart, slice, device->parts)
		put_slice(image, device, slice);
}

static guint64 unique_id(const SpecDevice *device)
{
	return device->id ? g_ascii_strtoull(device->id + strlen("GPU-"), NULL, 16) : 0;
}

static void put_kfd_node(Composer *composer, const SpecDevice *device, unsigned partition,
			 gint64 render, gint64 memory_bytes)
{
	g_autofree char *node = g_strdup_printf(KFD_NODES "/%u", ++composer->kfd_nodes);
	g_auto(GStrv) address = g_strsplit_set(device->pci, ":.", -1);
	unsigned parts[4];

	for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
		parts[i] = g_ascii_strtoull(address[i], NULL, 16);
	put_text(composer->image, KFD_NODES "/0", "properties", "cpu_cores_count 16\nsimd_count 0");
	put_file(
		composer->image, node, "properties",
		"cpu_cores_count 0\nsimd_count 152\nlocation_id %u\ndomain %u\ndrm_render_minor %d\n"
		"hive_id %s\nunique_id %" G_GUINT64_FORMAT,
		parts[1] << 8 | parts[2] << 3 | parts[3] | partition, parts[0], (int)render,
		device->hive ?: "0", unique_id(device));
	if (memory_bytes != UNKNOWN)
		put_file(composer->image, node, "mem_banks/0/properties",
			 "heap_type 1\nsize_in_bytes %" G_GINT64_FORMAT, memory_bytes);
	image_put(composer->image, "nodes", json_true(), "dev/kfd");
}

static void put_amd(Composer *composer, const SpecDevice *device, const char *path)
{
	json_t *image = composer->image;
	unsigned number = 0;

	put_text(image, path, "product_name", device->name ?: "");
	put_text(image, path, "serial_number", device->serial);
	if (device->id)
		put_file(image, path, "unique_id", "%016" G_GINT64_MODIFIER "x", unique_id(device));
	if (device->memory_bytes != UNKNOWN)
		put_file(image, path, "mem_info_vram_total", "%" G_GINT64_FORMAT,
			 device->memory_bytes);
	if (device->busy_percent != UNKNOWN)
		put_file(image, path, "gpu_busy_percent", "%d", (int)device->busy_percent);
	if (device->parts->len == 0 && device->render != UNKNOWN)
		put_kfd_node(composer, device, 0, device->render, device->memory_bytes);
	array_foreach(const SpecPart, part, device->parts) {
		g_autofree char *platform =
			g_strdup_printf("sys/devices/platform/amdgpu_xcp_%u", composer->kfd_nodes);

		put_drm(image, platform, part->card, part->render);
		put_kfd_node(composer, device, number, number == 0 ? device->render : part->render,
			     part->memory_bytes);
		number++;
	}
}

static char *directory_of(const SpecDevice *device)
{
	if (device->platform)
		return g_build_filename("sys/devices/platform", device->platform, NULL);
	const char *top = json_string_value(json_array_get(device->bridges, 0)) ?: device->pci;
	GString *path = g_string_new("sys/devices/pci");

	g_string_append_len(path, top, strrchr(top, ':') - top);
	json_each(bridge, device->bridges)
		g_string_append_printf(path, "/%s", json_string_value(bridge));
	g_string_append_printf(path, "/%s", device->pci);
	return g_string_free(path, FALSE);
}

static void put_pci(json_t *image, const SpecDevice *device, const char *path)
{
	put_text(image, path, "vendor", device->vendor);
	put_text(image, path, "device", device->device ?: "0xffff");
	put_text(image, path, "class", device->class);
	put_file(image, path, "numa_node", "%d", (int)device->numa);
	image_put(image, "links", json_text(path), "sys/bus/pci/devices/%s", device->pci);
	if (device->physical)
		image_put(image, "links", json_sprintf("sys/bus/pci/devices/%s", device->physical),
			  "%s/physfn", path);
	if (device->device && device->name)
		image_put(image, "pci-names", json_text(device->name), "%s:%s", device->vendor + 2,
			  device->device + 2);
}

static void put_device(Composer *composer, const Spec *spec, const SpecDevice *device)
{
	g_autofree char *path = directory_of(device);
	const char *bus = device->pci ? "pci" : "platform";
	json_t *image = composer->image;

	if (device->pci)
		put_pci(image, device, path);
	if (device->compatible)
		put_file(image, path, "uevent", "OF_COMPATIBLE_0=%s", device->compatible);
	if (*device->driver) {
		image_put(image, "directories", json_array(), "sys/bus/%s/drivers/%s", bus,
			  device->driver);
		image_put(image, "links",
			  json_sprintf("sys/bus/%s/drivers/%s", bus, device->driver), "%s/driver",
			  path);
	}
	put_drm(image, path, device->card, device->render);
	if (spec_runs_on(device, "nvidia"))
		put_nvidia(image, spec, device);
	if (spec_runs_on(device, "amdgpu"))
		put_amd(composer, device, path);
	if (spec_runs_on(device, "xe") && device->memory_bytes != UNKNOWN)
		text_append_item(composer->capacities, "\n", "drm/%s/vram0 %" G_GINT64_FORMAT,
				 device->pci, device->memory_bytes);
}

void image_add_sysfs(json_t *image, const Spec *spec)
{
	g_autoptr(GString) capacities = g_string_new(NULL);
	Composer composer = { .image = image, .capacities = capacities };

	array_foreach(const SpecDevice, device, spec->devices)
		put_device(&composer, spec, device);
	if (capacities->len > 0)
		put_text(image, "sys/fs/cgroup", "dmem.capacity", capacities->str);
}
