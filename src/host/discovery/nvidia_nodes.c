#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "host/discovery/drm.h"
#include "host/discovery/nvidia.h"

enum { USUAL_MAJOR = 195, MINOR_MODESET = 254, MINOR_CONTROL = 255 };

/* How the driver wants a node made. */
typedef struct {
	bool allowed;
	uid_t owner;
	gid_t group;
	mode_t mode;
} Recipe;

/* Drivers before 550.40 register under the second name. */
unsigned nvidia_major(const Scan *scan)
{
	return host_find_major(scan->majors, "nvidia")
		       ?: host_find_major(scan->majors, "nvidia-frontend") ?: USUAL_MAJOR;
}

static gint64 setting(const char *text, const char *key, gint64 otherwise)
{
	g_autofree char *value = scan_field(text, key);

	return text_to_number(value) < 0 ? otherwise : text_to_number(value);
}

static void make_if_missing(const Scan *scan, const Node *node, Recipe recipe)
{
	g_autofree char *directory = g_path_get_dirname(node->path + 1);
	const char *path = node->path + 1;
	const int root = scan->host->fd;

	if (!(scan->flags & DISCOVERY_MAKE_NODES) || !recipe.allowed)
		return;
	mkdirat(root, directory, 0755);
	if (mknodat(root, path, S_IFCHR, node->device) == 0 &&
	    fchownat(root, path, recipe.owner, recipe.group, 0) == 0)
		fchmodat(root, path, recipe.mode & 0666, 0);
}

static void add_node(const Scan *scan, GPtrArray *nodes, const char *path, dev_t device,
		     Recipe recipe)
{
	Node *node = node_new(path, device);

	g_ptr_array_add(nodes, node);
	make_if_missing(scan, node, recipe);
}

void nvidia_add_card_nodes(Card *card, unsigned minor)
{
	const Scan *scan = card->scan;
	g_autofree char *parameters = scan_text(scan, "proc/driver/nvidia/params");
	g_autofree char *own = g_strdup_printf("/dev/nvidia%u", minor);
	const unsigned major = nvidia_major(scan),
		       uvm = host_find_major(scan->majors, "nvidia-uvm");
	GPtrArray *shared = card->gpu->shared_nodes;
	Recipe recipe = {
		.allowed = setting(parameters, "ModifyDeviceFiles:", true),
		.owner = setting(parameters, "DeviceFileUID:", 0),
		.group = setting(parameters, "DeviceFileGID:", 0),
		.mode = setting(parameters, "DeviceFileMode:", 0666),
	};

	add_node(scan, card->gpu->nodes, own, makedev(major, minor), recipe);
	drm_add_nodes(scan, card->device->path, card->gpu->nodes);
	add_node(scan, shared, "/dev/nvidiactl", makedev(major, MINOR_CONTROL), recipe);
	if (uvm) {
		add_node(scan, shared, "/dev/nvidia-uvm", makedev(uvm, 0), recipe);
		add_node(scan, shared, "/dev/nvidia-uvm-tools", makedev(uvm, 1), recipe);
	}
	recipe.allowed = recipe.allowed && host_find_major(scan->majors, "nvidia-modeset");
	add_node(scan, shared, "/dev/nvidia-modeset", makedev(major, MINOR_MODESET), recipe);
}

gint64 nvidia_minor(const Card *card)
{
	const GPtrArray *nodes = card->gpu->nodes;

	return nodes->len > 0 ? (gint64)minor(((Node *)nodes->pdata[0])->device) : UNKNOWN;
}

static void add_capability(const Scan *scan, Gpu *slice, const char *directory, gint64 usual_minor)
{
	g_autofree char *access = scan_text(scan, "%s/access", directory);
	const unsigned major = host_find_major(scan->majors, "nvidia-caps");
	const gint64 minor = setting(access, "DeviceFileMinor:", usual_minor);
	g_autofree char *path = g_strdup_printf("/dev/nvidia-caps/nvidia-cap%d", (int)minor);
	const Recipe recipe = {
		.allowed = major && setting(access, "DeviceFileModify:", true),
		.mode = setting(access, "DeviceFileMode:", 0444),
	};

	add_node(scan, slice->nodes, path, makedev(major, minor), recipe);
}

/* Never the capabilities "config" and "monitor", which are over every slice of every card. */
void nvidia_add_slice_nodes(const Card *card, Gpu *slice)
{
	/*
	 * The driver's fixed numbering: 15 GPU instances a card, and 8 compute instances in each.
	 */
	enum { FIRST = 3, PER_INSTANCE = 1 + 8, PER_CARD = 15 * PER_INSTANCE };
	const Node *own = card->gpu->nodes->pdata[0];
	const gint64 minor = nvidia_minor(card);
	const gint64 usual = FIRST + PER_CARD * minor + PER_INSTANCE * slice->instance;
	g_autofree char *outer = g_strdup_printf("proc/driver/nvidia/capabilities/gpu%d/mig/gi%d",
						 (int)minor, (int)slice->instance);
	g_autofree char *inner = g_strdup_printf("%s/ci%d", outer, (int)slice->compute_instance);

	g_ptr_array_add(slice->nodes, node_new(own->path, own->device));
	add_capability(card->scan, slice, outer, usual);
	add_capability(card->scan, slice, inner, usual + 1 + slice->compute_instance);
}
