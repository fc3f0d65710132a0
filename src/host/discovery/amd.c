/* AMD's cards and their compute partitions. KFD asks the device filter about their render nodes. */
#include <sys/sysmacros.h>

#include "base/array.h"
#include "base/text.h"
#include "base/units.h"
#include "host/discovery/drm.h"
#include "host/discovery/kfd.h"

#define PLATFORM "sys/devices/platform"

static bool claims(const Scan *scan, const Device *device)
{
	return device->vendor == PCI_AMD;
}

static bool has_render_minor(const GPtrArray *nodes, gint64 number)
{
	const Node *render = drm_render_node(nodes);

	return render && minor(render->device) == number;
}

static const KfdNode *find_own_node(const Card *card)
{
	const GPtrArray *nodes = kfd_nodes(card->scan);

	array_foreach(const KfdNode, node, nodes)
		if (has_render_minor(card->gpu->nodes, node->render_minor))
			return node;
	return NULL;
}

/*
 * Partitions may or may not share a unique id, so only the address tells. A function that has nodes
 * of its own is an SR-IOV function, and no partition.
 */
static bool is_partition_of(const Card *card, const KfdNode *first, const KfdNode *node)
{
	if (node == first)
		return true;
	if (g_str_equal(node->address, first->address) ||
	    strncmp(node->address, first->address, strlen(first->address) - 1) != 0)
		return false;
	g_autofree char *path = scan_link(card->scan, "sys/bus/pci/devices/%s", node->address);
	g_autoptr(GPtrArray) nodes = array_new(node_free);

	if (path)
		drm_add_nodes(card->scan, path, nodes);
	return nodes->len == 0;
}

/* For each render minor, the platform device of a partition. Those that KFD lacks are dummies. */
static void *map_partition_devices(void *scan)
{
	g_autoptr(GPtrArray) names = scan_list(scan, PLATFORM);
	GHashTable *paths = g_hash_table_new(NULL, NULL);

	array_foreach(const char, name, names) {
		if (!g_str_has_prefix(name, "amdgpu_xcp"))
			continue;
		char *path = g_build_filename(PLATFORM, name, NULL);
		g_autoptr(GPtrArray) nodes = array_new(node_free);

		drm_add_nodes(scan, path, nodes);
		array_foreach(const Node, node, nodes)
			g_hash_table_insert(paths, GUINT_TO_POINTER(minor(node->device)), path);
	}
	return paths;
}

static void add_partition_nodes(const Card *card, const KfdNode *node, GPtrArray *nodes)
{
	static GOnce once = G_ONCE_INIT;
	GHashTable *paths = g_once(&once, map_partition_devices, (void *)card->scan);
	const char *path =
		has_render_minor(card->gpu->nodes, node->render_minor)
			? card->device->path
			: g_hash_table_lookup(paths, GUINT_TO_POINTER(node->render_minor));
	g_autofree char *render = g_strdup_printf("/dev/dri/renderD%d", (int)node->render_minor);

	if (path)
		drm_add_nodes(card->scan, path, nodes);
	else
		g_ptr_array_add(nodes, node_new(render, makedev(drm_major(card->scan),
								node->render_minor)));
}

static void read_partitions(Card *card, const KfdNode *first)
{
	const GPtrArray *nodes = kfd_nodes(card->scan);
	g_autoptr(GPtrArray) own = g_ptr_array_new();

	array_foreach(KfdNode, node, nodes)
		if (is_partition_of(card, first, node))
			g_ptr_array_add(own, node);
	if (own->len == 1)
		return;
	array_foreach(const KfdNode, node, own) {
		Gpu *part = gpu_new_part(card->gpu);

		g_free(part->id);
		part->id = g_strdup_printf("%s-%s", card->gpu->id, strrchr(node->address, '.') + 1);
		part->memory_bytes = node->memory_bytes;
		part->ordinal = node->ordinal;
		add_partition_nodes(card, node, part->nodes);
		g_ptr_array_add(card->parts, part);
	}
}

/* The id is spelt as ROCm spells it. */
static void read_id(const Card *card, const KfdNode *node)
{
	g_autofree char *text = scan_text(card->scan, "%s/unique_id", card->device->path);
	const guint64 unique = g_ascii_strtoull(text ?: "0", NULL, 16)
				       ?: node ? node->unique_id
					       : 0;
	g_autofree char *id = g_strdup_printf("GPU-%016" G_GINT64_MODIFIER "x", unique);

	if (unique)
		text_set(&card->gpu->id, id);
}

static void read_card(Card *card)
{
	const Scan *scan = card->scan;
	const char *path = card->device->path;
	Gpu *gpu = card->gpu;

	drm_read(card);
	const KfdNode *node = find_own_node(card);

	read_id(card, node);
	gpu->metered = true;
	gpu->name = scan_text(scan, "%s/product_name", path);
	gpu->serial = scan_text(scan, "%s/serial_number", path);
	gpu->memory_bytes = scan_number(scan, "%s/mem_info_vram_total", path) ?: UNKNOWN;
	if (!node)
		return;
	if (gpu->memory_bytes == UNKNOWN)
		gpu->memory_bytes = node->memory_bytes;
	gpu->ordinal = node->ordinal;
	gpu->fabric =
		node->hive_id ? g_strdup_printf("xgmi-%" G_GUINT64_FORMAT, node->hive_id) : NULL;
	g_ptr_array_add(gpu->shared_nodes,
			node_new("/dev/kfd", makedev(host_find_major(scan->majors, "kfd"), 0)));
	read_partitions(card, node);
}

const Backend amd_backend = {
	.claims = claims,
	.vendor = VENDOR_AMD,
	.drivers = (const char *const[]){ "amdgpu", NULL },
	.read = read_card,
};
