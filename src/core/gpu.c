#include "core/gpu.h"

#include "base/array.h"
#include "base/units.h"

#define ADDRESS_PREFIX "pci-"

static const struct {
	const char *key;
	size_t offset;
} texts[] = {
	{ "id", offsetof(Gpu, id) },
	{ "vendor", offsetof(Gpu, vendor) },
	{ "name", offsetof(Gpu, name) },
	{ "serial", offsetof(Gpu, serial) },
	{ "driver-version", offsetof(Gpu, driver_version) },
	{ "compute-mode", offsetof(Gpu, compute_mode) },
	{ "compute-capability", offsetof(Gpu, compute_capability) },
	{ "display-mode", offsetof(Gpu, display_mode) },
	{ "pci", offsetof(Gpu, pci) },
	{ "parent", offsetof(Gpu, parent) },
	{ "health-reason", offsetof(Gpu, fault) },
};

#define TEXT(gpu, row) G_STRUCT_MEMBER(char *, gpu, texts[row].offset)

Node *node_new(const char *path, dev_t device)
{
	Node *node = g_new(Node, 1);

	*node = (Node){ .path = g_strdup(path), .device = device };
	return node;
}

void node_free(Node *node)
{
	g_free(node->path);
	g_free(node);
}

Gpu *gpu_new(const char *pci)
{
	Gpu *gpu = g_new(Gpu, 1);

	*gpu = (Gpu){
		.id = g_strconcat(ADDRESS_PREFIX, pci, NULL),
		.pci = g_strdup(pci),
		.memory_bytes = UNKNOWN,
		.numa = UNKNOWN,
		.nodes = array_new(node_free),
	};
	return gpu;
}

void gpu_free(Gpu *gpu)
{
	for (size_t row = 0; row < G_N_ELEMENTS(texts); row++)
		g_free(TEXT(gpu, row));
	g_ptr_array_unref(gpu->nodes);
	g_free(gpu);
}

bool gpu_id_is_address(const char *id)
{
	return g_str_has_prefix(id, ADDRESS_PREFIX);
}

void gpu_set(char **field, const char *text)
{
	char *copy = g_strdup(text);

	g_free(*field);
	*field = copy;
}

json_t *nodes_to_json(const GPtrArray *nodes)
{
	json_t *paths = json_array();

	array_foreach(const Node, node, nodes)
		json_array_append_new(paths, json_text(node->path));
	return paths;
}

json_t *gpu_to_json(const Gpu *gpu)
{
	json_t *json = json_pack("{s:o, s:i}", "id", json_text(gpu->id), "index", gpu->index);

	for (size_t row = 0; row < G_N_ELEMENTS(texts); row++)
		json_object_set_new(json, texts[row].key, json_text(TEXT(gpu, row)));
	json_object_set_new(json, "health", json_string(gpu->fault ? "failed" : "healthy"));
	json_object_set_new(json, "drained", json_false());
	json_object_set_new(json, "memory-bytes", json_known(gpu->memory_bytes));
	json_object_set_new(json, "numa", json_known(gpu->numa));
	json_object_set_new(json, "labels", json_array());
	json_object_set_new(json, "nodes", nodes_to_json(gpu->nodes));
	return json;
}

json_t *nodes_pack(const GPtrArray *nodes)
{
	json_t *packed = json_array();

	array_foreach(const Node, node, nodes)
		json_array_append_new(packed, json_pack("{s:o, s:I}", "path", json_text(node->path),
							"device", (json_int_t)node->device));
	return packed;
}

void nodes_unpack(json_t *packed, GPtrArray *nodes)
{
	json_each(node, packed)
		g_ptr_array_add(nodes, node_new(json_get_text(node, "path"),
						json_get_number(node, "device")));
}

json_t *gpu_pack(const Gpu *gpu)
{
	json_t *packed = gpu_to_json(gpu);

	json_object_set_new(packed, "nodes", nodes_pack(gpu->nodes));
	return packed;
}

Gpu *gpu_unpack(const json_t *packed)
{
	Gpu *gpu = gpu_new("");

	for (size_t row = 0; row < G_N_ELEMENTS(texts); row++)
		gpu_set(&TEXT(gpu, row), json_get_text(packed, texts[row].key));
	gpu->memory_bytes = json_get_number(packed, "memory-bytes");
	gpu->numa = json_get_number(packed, "numa");
	nodes_unpack(json_object_get(packed, "nodes"), gpu->nodes);
	return gpu;
}
