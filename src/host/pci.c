#include "host/pci.h"

#include "base/array.h"
#include "base/file.h"
#include "base/units.h"

#define DEVICES "sys/bus/pci/devices"

enum {
	CLASS_DISPLAY = 0x03
};

static void pci_device_free(PciDevice *device)
{
	g_free(device->address);
	g_free(device->path);
	g_free(device->driver);
	g_free(device);
}

/* Addresses are hexadecimal of fixed width, except that a domain can have more than 4 digits. */
static int compare_addresses(const void *left, const void *right)
{
	const char *a = *(char *const *)left, *b = *(char *const *)right;

	return strlen(a) == strlen(b) ? strcmp(a, b) : (int)strlen(a) - (int)strlen(b);
}

static PciDevice *read_display(const Host *host, const char *address)
{
	g_autofree char *path = g_build_filename(DEVICES, address, NULL);
	autofd int dir = dir_open(host->fd, path);

	if (dir < 0 || file_read_number(dir, "class", 0) >> 16 != CLASS_DISPLAY)
		return NULL;
	PciDevice *device = g_new(PciDevice, 1);

	*device = (PciDevice){
		.address = g_strdup(address),
		.path = g_steal_pointer(&path),
		.driver = link_name(dir, "driver"),
		.vendor = file_read_number(dir, "vendor", UNKNOWN),
		.numa = file_read_number(dir, "numa_node", UNKNOWN),
	};
	return device;
}

GPtrArray *pci_list_displays(const Host *host)
{
	g_autoptr(GPtrArray) addresses = dir_list(host->fd, DEVICES);
	GPtrArray *devices = array_new(pci_device_free);

	g_ptr_array_sort(addresses, compare_addresses);
	array_foreach(const char, address, addresses) {
		PciDevice *device = read_display(host, address);

		if (device)
			g_ptr_array_add(devices, device);
	}
	return devices;
}
