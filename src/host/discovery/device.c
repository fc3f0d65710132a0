#include "host/discovery/device.h"

#include "base/array.h"
#include "base/text.h"
#include "base/units.h"

#define PCI_DEVICES "sys/bus/pci/devices"

enum { CLASS_DISPLAY = 0x03, CLASS_ACCELERATOR = 0x12 };

static void device_free(Device *device)
{
	g_free(device->path);
	g_free(device->address);
	g_free(device->driver);
	g_free(device->uevent);
	g_free(device->physical);
	g_free(device);
}

static char *link_name(const Scan *scan, const char *directory, const char *name)
{
	g_autofree char *target = scan_link(scan, "%s/%s", directory, name);

	return target ? g_path_get_basename(target) : NULL;
}

static Device *device_new(const Scan *scan, const char *path, const char *address)
{
	Device *device = g_new(Device, 1);

	*device = (Device){
		.path = g_strdup(path),
		.address = g_strdup(address),
		.uevent = scan_text(scan, "%s/uevent", path),
		.physical = link_name(scan, path, "physfn"),
		.vendor = address ? scan_number(scan, "%s/vendor", path) : UNKNOWN,
		.model = address ? scan_number(scan, "%s/device", path) : UNKNOWN,
		.numa = scan_number(scan, "%s/numa_node", path),
	};
	device->driver = link_name(scan, path, "driver") ?: scan_field(device->uevent, "DRIVER=");
	return device;
}

/* NVIDIA's driver lists its cards, which is enough to know them by. */
static void recognise_nvidia(Device *device, GPtrArray *its_cards)
{
	if (!texts_have(its_cards, device->address))
		return;
	if (device->vendor == UNKNOWN)
		device->vendor = PCI_NVIDIA;
	if (!device->driver)
		device->driver = g_strdup("nvidia");
}

/* "card1-DP-1" is a connector.  */
GPtrArray *device_list_owners(const Scan *scan, const char *prefix)
{
	g_autoptr(GPtrArray) names = scan_list(scan, "sys/class/drm");
	GPtrArray *paths = array_new(g_free);

	array_foreach(const char, name, names) {
		g_autofree char *node = g_str_has_prefix(name, prefix) && !strchr(name, '-')
						? scan_link(scan, "sys/class/drm/%s", name)
						: NULL;
		const char *end = node ? g_strrstr(node, "/drm/") : NULL;

		if (end)
			g_ptr_array_add(paths, g_strndup(node, end - node));
	}
	return paths;
}

static bool take_path(GPtrArray *paths, const char *path)
{
	guint at = 0;

	return g_ptr_array_find_with_equal_func(paths, path, g_str_equal, &at) &&
	       (g_ptr_array_remove_index(paths, at), true);
}

static bool is_gpu_class(const Scan *scan, const char *path)
{
	const gint64 class = scan_number(scan, "%s/class", path) >> 16;

	return class == CLASS_DISPLAY ||
	       (class == CLASS_ACCELERATOR && scan_number(scan, "%s/vendor", path) == PCI_AMD);
}

static void drop_split_cards(GPtrArray *devices)
{
	g_autoptr(GHashTable) split = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	array_foreach(const Device, device, devices)
		if (device->physical)
			g_hash_table_add(split, g_strdup(device->physical));
	for (unsigned i = devices->len; i-- > 0;)
		if (g_hash_table_contains(split, ((Device *)devices->pdata[i])->address))
			g_ptr_array_remove_index(devices, i);
}

/* Addresses are hexadecimal of fixed width, except that a domain can have more than 4 digits. */
static int compare_addresses(const void *left, const void *right)
{
	const char *a = *(char *const *)left, *b = *(char *const *)right;

	return (int)strlen(a) - (int)strlen(b) ?: strcmp(a, b);
}

GPtrArray *device_list(const Scan *scan)
{
	g_autoptr(GPtrArray) addresses = scan_list(scan, PCI_DEVICES);
	g_autoptr(GPtrArray) renderers = device_list_owners(scan, "renderD");
	g_autoptr(GPtrArray) nvidia_cards = scan_list(scan, "proc/driver/nvidia/gpus");
	GPtrArray *devices = array_new(device_free);

	g_ptr_array_sort(addresses, compare_addresses);
	array_foreach(const char, address, addresses) {
		g_autofree char *path = scan_link(scan, PCI_DEVICES "/%s", address)
						?: g_build_filename(PCI_DEVICES, address, NULL);

		if (!take_path(renderers, path) && !is_gpu_class(scan, path))
			continue;
		Device *device = device_new(scan, path, address);

		recognise_nvidia(device, nvidia_cards);
		g_ptr_array_add(devices, device);
	}
	drop_split_cards(devices);
	array_foreach(const char, path, renderers)
		g_ptr_array_add(devices, device_new(scan, path, NULL));
	return devices;
}
