#include "tree.h"

#include <errno.h>
#include <grp.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "host/host.h"

/* In pieces, because "??-" is a trigraph. */
#define UNREAD_UUID    \
	"GPU-????????" \
	"-????"        \
	"-????"        \
	"-????"        \
	"-????????????"

/* The first failure sticks, and later steps do nothing. */
typedef struct {
	const char *root;
	unsigned nvidia_major, drm_major, uvm_major, caps_major;
	GError *error;
} Tree;

/* The full path, whose directory now exists; NULL after a failure. */
static char *prepare(Tree *tree, const char *directory, const char *name)
{
	g_autofree char *path = g_build_filename(tree->root, directory, name, NULL);
	g_autofree char *parent = g_path_get_dirname(path);

	if (!tree->error && g_mkdir_with_parents(parent, 0755) < 0)
		fail_errno(&tree->error, "cannot make %s", parent);
	return tree->error ? NULL : g_steal_pointer(&path);
}

static G_GNUC_PRINTF(4, 5) void put_file(Tree *tree, const char *directory, const char *name,
					 const char *format, ...)
{
	g_autofree char *text = FORMAT_ARGUMENTS(format);
	g_autofree char *path = prepare(tree, directory, name);

	if (path)
		g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0644,
					 &tree->error);
}

/* A relative link, as sysfs has them. `target` starts at the root. */
static void put_link(Tree *tree, const char *directory, const char *name, const char *target)
{
	g_autofree char *path = prepare(tree, directory, name);
	g_autoptr(GString) relative = g_string_new("../");

	for (const char *slash = directory; (slash = strchr(slash, '/')); slash++)
		g_string_append(relative, "../");
	if (path && symlink(g_string_append(relative, target)->str, path) < 0)
		fail_errno(&tree->error, "cannot make %s", path);
}

/* With a group, only that group may open it. */
static void put_node(Tree *tree, const char *name, dev_t device, const char *group_name)
{
	g_autofree char *path = prepare(tree, "dev", name);
	const struct group *group = group_name && geteuid() == 0 ? getgrnam(group_name) : NULL;

	if (!path)
		return;
	if ((mknod(path, S_IFCHR, device) < 0 && (errno != EPERM || mknod(path, S_IFREG, 0) < 0)) ||
	    (group && chown(path, -1, group->gr_gid) < 0) ||
	    chmod(path, group_name ? 0660 : 0666) < 0)
		fail_errno(&tree->error, "cannot make %s", path);
}

static void put_drm_node(Tree *tree, const char *device, const char *prefix, gint64 minor,
			 const char *group)
{
	if (minor == UNKNOWN)
		return;
	g_autofree char *entry = g_strdup_printf("%s/drm/%s%d", device, prefix, (int)minor);
	g_autofree char *node = g_strdup_printf("dri/%s%d", prefix, (int)minor);

	put_file(tree, entry, "dev", "%u:%d\n", tree->drm_major, (int)minor);
	put_link(tree, entry, "device", device);
	put_link(tree, "sys/class/drm", strrchr(entry, '/') + 1, entry);
	put_node(tree, node, makedev(tree->drm_major, minor), group);
}

static void put_nvidia_card(Tree *tree, const SpecDevice *device)
{
	g_autofree char *directory = g_build_filename("proc/driver/nvidia/gpus", device->pci, NULL);
	g_autofree char *node = g_strdup_printf("nvidia%d", (int)device->minor);

	put_file(tree, directory, "information",
		 "Model: \t\t %s\nIRQ:   \t\t 42\nGPU UUID: \t %s\nVideo BIOS: \t 94.02.5c.00.04\n"
		 "Bus Type: \t PCIe\nDMA Size: \t 47 bits\nDMA Mask: \t 0x7fffffffffff\n"
		 "Bus Location: \t %s\nDevice Minor: \t %d\nGPU Excluded:\t No\n",
		 device->asleep ? "Unknown" : device->name,
		 device->asleep ? UNREAD_UUID : device->id, device->pci, (int)device->minor);
	put_node(tree, node, makedev(tree->nvidia_major, device->minor), NULL);
}

static void put_device(Tree *tree, const SpecDevice *device)
{
	const int bus_length = (int)(strrchr(device->pci, ':') - device->pci);
	g_autofree char *path =
		g_strdup_printf("sys/devices/pci%.*s/%s", bus_length, device->pci, device->pci);
	g_autofree char *driver = g_build_filename("sys/bus/pci/drivers", device->driver, NULL);

	put_file(tree, path, "vendor", "%s\n", device->vendor);
	put_file(tree, path, "class", "%s\n", spec_is_nvidia(device) ? "0x030200" : "0x030000");
	put_file(tree, path, "numa_node", "%d\n", (int)device->numa);
	put_link(tree, "sys/bus/pci/devices", device->pci, path);
	if (*device->driver) {
		put_link(tree, driver, device->pci, path);
		put_link(tree, path, "driver", driver);
	}
	put_drm_node(tree, path, "card", device->card, "video");
	put_drm_node(tree, path, "renderD", device->render, "render");
	if (spec_is_nvidia(device))
		put_nvidia_card(tree, device);
}

static void put_drivers(Tree *tree, const Spec *spec)
{
	const char *version = spec->driver_version;
	const bool split = g_ascii_strtod(version, NULL) >= 550.40;
	g_autofree char *boot_id = g_uuid_string_random();

	put_file(tree, "proc", "devices",
		 "Character devices:\n  1 mem\n%3u %s\n%3u nvidia-modeset\n%3u drm\n"
		 "%3u nvidia-uvm\n%3u nvidia-caps\n\nBlock devices:\n259 blkext\n",
		 tree->nvidia_major, split ? "nvidia" : "nvidia-frontend", tree->nvidia_major,
		 tree->drm_major, tree->uvm_major, tree->caps_major);
	put_file(tree, "proc/sys/kernel/random", "boot_id", "%s\n", boot_id);
	put_file(tree, "proc/driver/nvidia", "version",
		 "NVRM version: NVIDIA UNIX x86_64 Kernel Module  %s  Mon Jan  5 2026\n"
		 "GCC version:  gcc version 12.2.0\n",
		 version);
	put_file(tree, "sys/module/nvidia", "version", "%s\n", version);
	put_node(tree, "nvidiactl", makedev(tree->nvidia_major, 255), NULL);
	put_node(tree, "nvidia-modeset", makedev(tree->nvidia_major, 254), NULL);
	put_node(tree, "nvidia-uvm", makedev(tree->uvm_major, 0), NULL);
	put_node(tree, "nvidia-uvm-tools", makedev(tree->uvm_major, 1), NULL);
}

/*
 * A node of ours must never reach a real driver. So the usual majors serve only where this machine
 * has no such driver, and otherwise we use those that Linux reserves for experiments.
 */
static bool choose_majors(Tree *tree, GError **error)
{
	g_autoptr(Host) real = host_open("/", error);

	if (!real)
		return false;
	const bool has_nvidia =
		host_major(real, "nvidia", 0) || host_major(real, "nvidia-frontend", 0);

	tree->nvidia_major = has_nvidia ? 120 : 195;
	tree->drm_major = host_major(real, "drm", 0) ? 121 : 226;
	tree->uvm_major = 122;
	tree->caps_major = 123;
	return true;
}

bool tree_build(const Spec *spec, const char *root, GError **error)
{
	Tree tree = { .root = root };

	if (!choose_majors(&tree, error))
		return false;
	const mode_t usual = umask(0022);

	put_drivers(&tree, spec);
	array_foreach(const SpecDevice, device, spec->devices)
		put_device(&tree, device);
	g_autofree char *document = json_dumps(spec->document, JSON_INDENT(2));

	put_file(&tree, "", TREE_SPEC_FILE, "%s\n", document);
	umask(usual);
	if (tree.error)
		g_propagate_error(error, tree.error);
	return !tree.error;
}
