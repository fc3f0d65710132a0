#include "host/discovery/kfd.h"

#include "base/array.h"
#include "base/units.h"

#define NODES "sys/class/kfd/kfd/topology/nodes"

static guint64 property(const char *properties, const char *key)
{
	g_autofree char *prefix = g_strconcat(key, " ", NULL);
	g_autofree char *value = scan_field(properties, prefix);

	return g_ascii_strtoull(value ?: "0", NULL, 10);
}

static KfdNode *read_node(const Scan *scan, const char *name, gint64 ordinal)
{
	g_autofree char *properties = scan_text(scan, NODES "/%s/properties", name);

	if (property(properties, "simd_count") == 0)
		return NULL;
	g_autofree char *bank = scan_text(scan, NODES "/%s/mem_banks/0/properties", name);
	const unsigned location = property(properties, "location_id");
	const KfdNode node = {
		.ordinal = ordinal,
		.address = g_strdup_printf(
			"%04x:%02x:%02x.%u", (unsigned)property(properties, "domain"),
			location >> 8 & 0xff, location >> 3 & 0x1f, location & 7),
		.render_minor = (gint64)property(properties, "drm_render_minor"),
		.memory_bytes = (gint64)property(bank, "size_in_bytes") ?: UNKNOWN,
		.unique_id = property(properties, "unique_id"),
		.hive_id = property(properties, "hive_id"),
	};

	return g_memdup2(&node, sizeof(node));
}

static void *read_nodes(void *scan)
{
	g_autoptr(GPtrArray) names = scan_list(scan, NODES);
	GPtrArray *nodes = g_ptr_array_new();

	array_foreach(const char, name, names) {
		KfdNode *node = read_node(scan, name, nodes->len);

		if (node)
			g_ptr_array_add(nodes, node);
	}
	return nodes;
}

const GPtrArray *kfd_nodes(const Scan *scan)
{
	static GOnce once = G_ONCE_INIT;

	return g_once(&once, read_nodes, (void *)scan);
}
