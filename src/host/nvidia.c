#include "host/nvidia.h"

#include <sys/sysmacros.h>

#include "base/file.h"
#include "host/drm.h"

enum {
	PCI_VENDOR = 0x10de,
	USUAL_MAJOR = 195,
	MINOR_MODESET = 254,
	MINOR_CONTROL = 255
};

/* Drivers before 550.40 register under the second name. */
static unsigned card_major(const Host *host)
{
	return host_major(host, "nvidia", 0) ?: host_major(host, "nvidia-frontend", USUAL_MAJOR);
}

/* The value in lines of "Key: value". The driver writes what it has not read yet as "????". */
static char *find_value(char **lines, const char *key)
{
	for (; *lines; lines++) {
		if (!g_str_has_prefix(*lines, key))
			continue;
		g_autofree char *value = g_strstrip(g_strdup(*lines + strlen(key)));

		if (*value && !strchr(value, '?') && !g_str_equal(value, "Unknown"))
			return g_steal_pointer(&value);
	}
	return NULL;
}

/* The open and the closed module word the line differently; in both this is the first number. */
static char *read_driver_version(const Host *host)
{
	g_autofree char *text = file_read(host->fd, "proc/driver/nvidia/version");
	g_auto(GStrv) words = g_strsplit_set(text ?: "", " \t\n", -1);

	for (char **word = words; *word; word++)
		if (strchr(*word, '.') && strspn(*word, "0123456789.") == strlen(*word))
			return g_strdup(*word);
	return file_read(host->fd, "sys/module/nvidia/version");
}

static void read_information(const Host *host, Gpu *gpu)
{
	g_autofree char *path = g_strdup_printf("proc/driver/nvidia/gpus/%s/information", gpu->pci);
	g_autofree char *text = file_read(host->fd, path);
	g_auto(GStrv) lines = g_strsplit(text ?: "", "\n", -1);
	g_autofree char *uuid = find_value(lines, "GPU UUID:");
	g_autofree char *minor_text = find_value(lines, "Device Minor:");
	guint64 minor = 0;

	gpu->name = find_value(lines, "Model:");
	if (uuid)
		gpu_set(&gpu->id, uuid);
	if (!g_ascii_string_to_unsigned(minor_text ?: "", 10, 0, MINOR_MODESET - 1, &minor, NULL)) {
		gpu->fault = g_strdup_printf("/%s gives no device minor; see 'dmesg'", path);
		return;
	}
	g_autofree char *node = g_strdup_printf("/dev/nvidia%u", (unsigned)minor);

	g_ptr_array_add(gpu->nodes, node_new(node, makedev(card_major(host), minor)));
}

Gpu *nvidia_read(const Host *host, const PciDevice *device)
{
	if (device->vendor != PCI_VENDOR)
		return NULL;
	Gpu *gpu = gpu_new(device->address);

	gpu->vendor = g_strdup("NVIDIA");
	gpu->numa = device->numa;
	if (g_strcmp0(device->driver, "nvidia") != 0) {
		gpu->fault = g_strdup_printf("it is bound to %s; bind it to the nvidia driver",
					     device->driver ?: "no driver");
		return gpu;
	}
	gpu->driver_version = read_driver_version(host);
	read_information(host, gpu);
	drm_add_nodes(host, device->path, gpu->nodes);
	return gpu;
}

void nvidia_describe_driver(const Host *host, Inventory *inventory)
{
	const unsigned cards = card_major(host), caps = host_major(host, "nvidia-caps", 0);
	const unsigned uvm = host_major(host, "nvidia-uvm", 0);
	GPtrArray *shared = inventory->shared_nodes;

	g_array_append_val(inventory->majors, cards);
	if (caps)
		g_array_append_val(inventory->majors, caps);
	g_ptr_array_add(shared, node_new("/dev/nvidiactl", makedev(cards, MINOR_CONTROL)));
	g_ptr_array_add(shared, node_new("/dev/nvidia-modeset", makedev(cards, MINOR_MODESET)));
	if (uvm) {
		g_ptr_array_add(shared, node_new("/dev/nvidia-uvm", makedev(uvm, 0)));
		g_ptr_array_add(shared, node_new("/dev/nvidia-uvm-tools", makedev(uvm, 1)));
	}
}
