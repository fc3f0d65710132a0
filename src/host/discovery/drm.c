/* Also the back end for any device with a render node that no other claims. */
#include "host/discovery/drm.h"

#include <sys/sysmacros.h>

#include "base/array.h"
#include "host/discovery/pci_ids.h"

enum { USUAL_MAJOR = 226 };

unsigned drm_major(const Scan *scan)
{
	return host_find_major(scan->majors, "drm") ?: USUAL_MAJOR;
}

/* The number in a node's name is its minor. "card1-DP-1" is a connector, and has none. */
static bool read_minor(const char *name, const char *prefix, guint64 *minor)
{
	return g_str_has_prefix(name, prefix) &&
	       g_ascii_string_to_unsigned(name + strlen(prefix), 10, 0, G_MAXINT, minor, NULL);
}

void drm_add_nodes(const Scan *scan, const char *path, GPtrArray *nodes)
{
	g_autoptr(GPtrArray) names = scan_list(scan, "%s/drm", path);
	guint64 minor = 0;

	array_foreach(const char, name, names) {
		if (!read_minor(name, "card", &minor) && !read_minor(name, "renderD", &minor))
			continue;
		g_autofree char *node = g_strconcat("/dev/dri/", name, NULL);

		g_ptr_array_add(nodes, node_new(node, makedev(drm_major(scan), minor)));
	}
}

const Node *drm_render_node(const GPtrArray *nodes)
{
	array_foreach(const Node, node, nodes)
		if (g_str_has_prefix(node->path, "/dev/dri/renderD"))
			return node;
	return NULL;
}

void drm_read(Card *card)
{
	const Device *device = card->device;

	/* Only a module from outside the kernel's tree has a version. */
	card->gpu->driver_version = scan_text(card->scan, "sys/module/%s/version", device->driver);
	drm_add_nodes(card->scan, device->path, card->gpu->nodes);
	if (!drm_render_node(card->gpu->nodes))
		gpu_set_fault(card->gpu, "%s has made no render node for it; see 'dmesg'",
			      device->driver);
}

static bool is_virtual(const Device *device)
{
	static const char *const drivers[] = {
		"virtio-pci", "virtio-mmio", "virtio_gpu", "vmwgfx", "qxl",	    "vboxvideo",
		"hyperv_drm", "vgem",	     "vkms",	   "evdi",   "faux_driver", NULL,
	};

	return g_strv_contains(drivers, device->driver);
}

/* sysfs shows a virtio display under its transport's driver, and people know it by its own. */
static bool is_wanted(const Scan *scan, const Device *device)
{
	const char *own =
		g_str_has_prefix(device->driver, "virtio") ? "virtio_gpu" : device->driver;

	for (unsigned i = 0; scan->extra_drivers && i < scan->extra_drivers->len; i++) {
		const char *wanted = scan->extra_drivers->pdata[i];
		g_autofree char *as_module = g_strdelimit(g_strdup(wanted), "-", '_');

		if (g_str_equal(wanted, device->driver) || g_str_equal(as_module, own))
			return true;
	}
	return false;
}

/*
 * AMD's partitions are platform devices with no driver, and amd.c finds the real ones among them.
 */
static bool claims(const Scan *scan, const Device *device)
{
	g_autoptr(GPtrArray) nodes = array_new(node_free);

	if (!device->driver || (is_virtual(device) && !is_wanted(scan, device)))
		return false;
	drm_add_nodes(scan, device->path, nodes);
	return drm_render_node(nodes);
}

static void read_card(Card *card)
{
	const Device *device = card->device;
	/* On a board with a device tree: "rockchip,rk3588-mali". */
	g_autofree char *compatible = scan_field(device->uevent, "OF_COMPATIBLE_0=");
	const char *comma = compatible ? strchr(compatible, ',') : NULL;
	Gpu *gpu = card->gpu;

	gpu->vendor = comma ? g_strndup(compatible, comma - compatible)
			    : pci_ids_vendor(card->scan, device->vendor) ?: g_strdup(device->driver);
	gpu->name = comma ? g_strdup(comma + 1) : NULL;
	drm_read(card);
}

const Backend drm_backend = { .claims = claims, .read = read_card };
