#include "core/gpu.h"

#include "base/array.h"
#include "base/text.h"
#include "base/units.h"

#define ADDRESS_PREFIX "pci-"

typedef enum { TEXT, NUMBER, FLAG } Kind;

static const struct field {
	const char *key;
	Kind kind;
	size_t offset;
	bool public;
} fields[] = {
	{ "id", TEXT, offsetof(Gpu, id), true },
	{ "vendor", TEXT, offsetof(Gpu, vendor), true },
	{ "name", TEXT, offsetof(Gpu, name), true },
	{ "serial", TEXT, offsetof(Gpu, serial), true },
	{ "memory-bytes", NUMBER, offsetof(Gpu, memory_bytes), true },
	{ "driver-version", TEXT, offsetof(Gpu, driver_version), true },
	{ "compute-mode", TEXT, offsetof(Gpu, compute_mode), true },
	{ "compute-capability", TEXT, offsetof(Gpu, compute_capability), true },
	{ "display-mode", TEXT, offsetof(Gpu, display_mode), true },
	{ "pci", TEXT, offsetof(Gpu, pci), true },
	{ "numa", NUMBER, offsetof(Gpu, numa), true },
	{ "parent", TEXT, offsetof(Gpu, parent), true },
	{ "drained", FLAG, offsetof(Gpu, drained), true },
	{ "drain-reason", TEXT, offsetof(Gpu, drain_reason), true },
	{ "delegated-to", TEXT, offsetof(Gpu, delegate), true },
	{ "ordinal", NUMBER, offsetof(Gpu, ordinal) },
	{ "reserved-bytes", NUMBER, offsetof(Gpu, reserved_bytes) },
	{ "metered", FLAG, offsetof(Gpu, metered) },
	{ "limitable", FLAG, offsetof(Gpu, limitable) },
	{ "mps-fault", TEXT, offsetof(Gpu, mps_fault) },
	{ "part-of", TEXT, offsetof(Gpu, part_of) },
	{ "instance", NUMBER, offsetof(Gpu, instance) },
	{ "compute-instance", NUMBER, offsetof(Gpu, compute_instance) },
	{ "location", TEXT, offsetof(Gpu, location) },
	{ "fabric", TEXT, offsetof(Gpu, fabric) },
	{ "fault", TEXT, offsetof(Gpu, fault) },
	{ "lost", FLAG, offsetof(Gpu, lost) },
	{ "silent", FLAG, offsetof(Gpu, silent) },
	{ "unbound", FLAG, offsetof(Gpu, unbound) },
	{ "past-fault", TEXT, offsetof(Gpu, past_fault) },
	{ "doubt", TEXT, offsetof(Gpu, doubt) },
};

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is declared
#define field_foreach(field) \
	for (const struct field *field = fields; field < fields + G_N_ELEMENTS(fields); field++)
// NOLINTEND(bugprone-macro-parentheses)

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

bool nodes_have(const GPtrArray *nodes, const char *path)
{
	array_foreach(const Node, node, nodes)
		if (g_str_equal(node->path, path))
			return true;
	return false;
}

void nodes_add(GPtrArray *set, const GPtrArray *nodes)
{
	array_foreach(Node, node, nodes)
		if (!nodes_have(set, node->path))
			g_ptr_array_add(set, node);
}

json_t *nodes_to_json(const GPtrArray *nodes)
{
	json_t *paths = json_array();

	array_foreach(const Node, node, nodes)
		json_array_append_new(paths, json_text(node->path));
	return paths;
}

Gpu *gpu_new(const char *pci)
{
	Gpu *gpu = g_new(Gpu, 1);

	*gpu = (Gpu){
		.id = pci ? gpu_address_id(pci) : NULL,
		.pci = g_strdup(pci),
		.memory_bytes = UNKNOWN,
		.reserved_bytes = UNKNOWN,
		.numa = UNKNOWN,
		.ordinal = UNKNOWN,
		.instance = UNKNOWN,
		.compute_instance = UNKNOWN,
		.nodes = array_new(node_free),
		.shared_nodes = array_new(node_free),
		.peers = array_new(g_free),
		.labels = array_new(g_free),
	};
	return gpu;
}

Gpu *gpu_new_part(const Gpu *card)
{
	g_autoptr(json_t) packed = gpu_pack(card);
	Gpu *part = gpu_unpack(packed);

	text_set(&part->parent, card->id);
	text_set(&part->part_of, card->part_of ?: card->pci);
	part->memory_bytes = part->reserved_bytes = UNKNOWN;
	part->limitable = false;
	g_ptr_array_set_size(part->nodes, 0);
	return part;
}

void gpu_free(Gpu *gpu)
{
	field_foreach(field)
		if (field->kind == TEXT)
			g_free(G_STRUCT_MEMBER(char *, gpu, field->offset));
	g_ptr_array_unref(gpu->nodes);
	g_ptr_array_unref(gpu->shared_nodes);
	g_ptr_array_unref(gpu->peers);
	g_ptr_array_unref(gpu->labels);
	g_free(gpu);
}

char *gpu_address_id(const char *pci)
{
	return g_strconcat(ADDRESS_PREFIX, pci, NULL);
}

bool gpu_id_is_address(const char *id)
{
	return g_str_has_prefix(id, ADDRESS_PREFIX);
}

bool gpu_is_from(const Gpu *gpu, const char *vendor)
{
	return g_strcmp0(gpu->vendor, vendor) == 0;
}

void gpu_set_fault(Gpu *gpu, const char *format, ...)
{
	g_autofree char *fault = FORMAT_ARGUMENTS(format);

	text_set(&gpu->fault, fault);
}

const char *gpu_model(const Gpu *gpu)
{
	return gpu->name ?: gpu->vendor ?: "unknown";
}

const char *gpu_trouble(const Gpu *gpu)
{
	return gpu->past_fault ?: gpu->fault ?: gpu->doubt;
}

bool gpu_computes_with(const Gpu *gpu, json_t *open)
{
	const char *prefix = gpu_is_from(gpu, VENDOR_NVIDIA) ? "/dev/nvidia" : "/dev/dri/renderD";
	bool any = false;

	array_foreach(const Node, node, gpu->nodes) {
		if (g_str_has_prefix(node->path, prefix) && !json_has_text(open, node->path))
			return false;
		any |= g_str_has_prefix(node->path, prefix);
	}
	return any;
}

bool gpu_is_kept_from(const Gpu *gpu, const char *holder)
{
	return gpu->delegate && !g_str_equal(gpu->delegate, holder);
}

bool gpu_is_shareable(const Gpu *gpu)
{
	return gpu->sharing && !gpu->ineligible;
}

bool gpu_may_return(const Gpu *gpu)
{
	return !gpu->past_fault && (!gpu->fault || gpu->silent);
}

char *gpus_list_ids(const GPtrArray *gpus)
{
	GString *list = g_string_new(NULL);

	array_foreach(const Gpu, gpu, gpus)
		text_append_item(list, ",", "%s", gpu->id);
	return g_string_free(list, FALSE);
}

int gpus_by_index(const void *left, const void *right)
{
	return (int)(*(Gpu *const *)left)->index - (int)(*(Gpu *const *)right)->index;
}

static json_t *write_field(const Gpu *gpu, const struct field *field)
{
	if (field->kind == TEXT)
		return json_text(G_STRUCT_MEMBER(char *, gpu, field->offset));
	if (field->kind == NUMBER)
		return json_known(G_STRUCT_MEMBER(gint64, gpu, field->offset));
	return json_boolean(G_STRUCT_MEMBER(bool, gpu, field->offset));
}

static void read_field(Gpu *gpu, const struct field *field, const json_t *packed)
{
	void *member = G_STRUCT_MEMBER_P(gpu, field->offset);

	if (field->kind == TEXT)
		text_set(member, json_get_text(packed, field->key));
	else if (field->kind == NUMBER)
		*(gint64 *)member = json_get_number(packed, field->key);
	else
		*(bool *)member = json_get_flag(packed, field->key);
}

json_t *gpu_to_json(const Gpu *gpu)
{
	json_t *json = json_pack("{s:o, s:i}", "id", json_text(gpu->id), "index", gpu->index);

	field_foreach(field)
		if (field->public)
			json_object_set_new(json, field->key, write_field(gpu, field));
	json_object_set_new(json, "health", json_string(gpu_trouble(gpu) ? "failed" : "healthy"));
	json_object_set_new(json, "health-reason", json_text(gpu_trouble(gpu)));
	json_object_set_new(json, "labels", json_texts(gpu->labels));
	json_object_set_new(json, "nodes", nodes_to_json(gpu->nodes));
	return json;
}

static json_t *pack_nodes(const GPtrArray *nodes)
{
	json_t *packed = json_array();

	array_foreach(const Node, node, nodes)
		json_array_append_new(packed, json_pack("[o, I]", json_text(node->path),
							(json_int_t)node->device));
	return packed;
}

static void unpack_nodes(json_t *packed, GPtrArray *nodes)
{
	json_each(node, packed)
		g_ptr_array_add(nodes, node_new(json_string_value(json_array_get(node, 0)),
						json_integer_value(json_array_get(node, 1))));
}

json_t *gpu_pack(const Gpu *gpu)
{
	json_t *packed =
		json_pack("{s:o, s:o, s:o}", "nodes", pack_nodes(gpu->nodes), "shared-nodes",
			  pack_nodes(gpu->shared_nodes), "peers", json_texts(gpu->peers));

	field_foreach(field)
		json_object_set_new(packed, field->key, write_field(gpu, field));
	return packed;
}

Gpu *gpu_unpack(const json_t *packed)
{
	Gpu *gpu = gpu_new(NULL);

	field_foreach(field)
		read_field(gpu, field, packed);
	unpack_nodes(json_object_get(packed, "nodes"), gpu->nodes);
	unpack_nodes(json_object_get(packed, "shared-nodes"), gpu->shared_nodes);
	json_each(peer, json_object_get(packed, "peers"))
		g_ptr_array_add(gpu->peers, g_strdup(json_string_value(peer)));
	return gpu;
}
