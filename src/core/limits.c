#include "core/limits.h"

#include "base/array.h"
#include "base/text.h"
#include "base/units.h"
#include "core/request.h"

enum { MEM_LIMIT, CPU_LIMIT, IDS, COUNT, MEMORY, COMPUTE, KEYS };
enum { MAX_WARNINGS = 64 };

static const char *const keys[] = { "mem_limit",
				    "cpu_limit",
				    "gpu_ids",
				    "gpu_count",
				    "gpu_device_mem_limit",
				    "gpu_active_thread_percentage" };

typedef struct {
	const YamlNode *values[KEYS]; /* NULL where no rule has spoken */
	const Inventory *inventory;
	json_t *warnings;
} Limits;

static bool has_warned_enough(const Limits *limits)
{
	return json_array_size(limits->warnings) == MAX_WARNINGS;
}

static G_GNUC_PRINTF(3, 4) void warn(const Limits *limits, const YamlNode *node, const char *format,
				     ...)
{
	if (has_warned_enough(limits))
		return;
	g_autofree char *text = FORMAT_ARGUMENTS(format);
	g_autoptr(GError) placed = NULL;

	yaml_fail(&placed, node, "%s", text);
	json_array_append_new(limits->warnings, json_text(placed->message));
}

static bool take_value(Limits *limits, const YamlNode *name, const YamlNode *value, bool applies,
		       GError **error)
{
	g_autoptr(GPtrArray) known = g_ptr_array_new(), items = yaml_items(value);

	for (unsigned key = 0; key < KEYS; key++) {
		g_ptr_array_add(known, (char *)keys[key]);
		if (!g_str_equal(name->text, keys[key]))
			continue;
		bool plain = key == IDS || value->kind == YAML_SCALAR;

		array_foreach(const YamlNode, item, items)
			plain &= item->kind == YAML_SCALAR;
		if (!plain)
			return yaml_fail(error, value, "'%s' takes %s", keys[key],
					 key == IDS ? "a list of GPUs" : "a single value");
		if (applies)
			limits->values[key] =
				yaml_is_null(value) || text_same(value->text, "") ? NULL : value;
		return true;
	}
	if (has_warned_enough(limits))
		return true;
	g_autofree char *hint = text_suggest(name->text, known);

	warn(limits, name, "the limit '%s' is unknown, and has no effect%s", name->text, hint);
	return true;
}

static bool take_rule(Limits *limits, const YamlNode *rule, const Person *person, GError **error)
{
	const YamlNode *map = rule->kind == YAML_MAP ? rule : NULL, *type = yaml_value(map, "type");
	const YamlNode *name = yaml_value(map, "name"), *own = yaml_value(map, "limits");

	if (!type || !name || !name->text || !own || own->kind != YAML_MAP)
		return yaml_fail(error, rule,
				 "a rule has 'type', 'name', and keys and values under 'limits'");
	if (!text_same(type->text, "user") && !text_same(type->text, "group"))
		return yaml_fail(error, type, "'type' must be user or group");
	const bool applies = text_same(type->text, "user") ? g_str_equal(name->text, person->name)
							   : texts_have(person->groups, name->text);

	for (unsigned i = 0; i < own->items->len; i += 2)
		if (!take_value(limits, own->items->pdata[i], own->items->pdata[i + 1], applies,
				error))
			return false;
	return true;
}

/* As NVIDIA's tools count: "2" is their third card in PCI order, and "2:1" its second MIG slice. */
static const Gpu *find_by_number(const Inventory *inventory, const char *name)
{
	const char *card = NULL;
	int cards = -1, slices = 0;

	array_foreach(const Gpu, gpu, inventory->gpus) {
		if (!gpu_is_from(gpu, VENDOR_NVIDIA))
			continue;
		slices = text_same(card, gpu->pci) ? slices + 1 : 0;
		cards += slices == 0;
		card = gpu->pci;
		g_autofree char *number = gpu->instance == UNKNOWN
						  ? g_strdup_printf("%d", cards)
						  : g_strdup_printf("%d:%d", cards, slices);

		if (g_str_equal(number, name))
			return gpu;
	}
	const gint64 index = cards < 0 ? text_to_number(name) : UNKNOWN;

	return index >= 0 && index < inventory->gpus->len ? inventory->gpus->pdata[index] : NULL;
}

static const Gpu *find_gpu(const Inventory *inventory, const char *name)
{
	g_autoptr(GPtrArray) named =
		g_ascii_isdigit(*name) ? NULL : inventory_find(inventory, name, NULL);

	return named && named->len == 1 ? named->pdata[0] : find_by_number(inventory, name);
}

/* A card that is named twice counts once. */
static GPtrArray *read_pool(const Limits *limits, GError **error)
{
	g_autoptr(GPtrArray) names = yaml_items(limits->values[IDS]), pool = g_ptr_array_new();

	array_foreach(const YamlNode, name, names) {
		const Gpu *gpu = find_gpu(limits->inventory, name->text);

		if (!gpu) {
			yaml_fail(error, name, "this host has no GPU '%s'; see 'gpuward list'",
				  name->text);
			return NULL;
		}
		if (!g_ptr_array_find(pool, gpu, NULL))
			g_ptr_array_add(pool, (Gpu *)gpu);
	}
	return g_steal_pointer(&pool);
}

/* MPS means MiB by "MB". */
static bool read_size(const Limits *limits, const char *item, const GPtrArray *pool, json_t *sizes,
		      GError **error)
{
	const YamlNode *node = limits->values[MEMORY];
	g_auto(GStrv) pair = g_strsplit(item, "=", 2);
	g_autofree char *size =
		*pair && pair[1] ? g_strndup(pair[1], strcspn(pair[1], "Bb")) : NULL;
	gint64 bytes = 0;

	if (!size || !size_parse(g_strstrip(size), &bytes, NULL) || bytes < MEBIBYTE)
		return yaml_fail(error, node, "'%s' is not a GPU and its memory, as in 0=1G,1=512M",
				 item);
	const Gpu *gpu = find_gpu(limits->inventory, g_strstrip(*pair));

	if (gpu && g_ptr_array_find((GPtrArray *)pool, gpu, NULL))
		json_object_set_new(sizes, gpu->id, json_integer(bytes));
	else
		warn(limits, node,
		     "'%s' has no effect: these are the host's GPUs, and that one is not in gpu_ids",
		     item);
	return true;
}

/* UNKNOWN if it is missing, or none. */
static double read_number(const YamlNode *node)
{
	char *end = NULL;
	const double number = node ? g_ascii_strtod(node->text, &end) : UNKNOWN;

	return end && end != node->text && (!*end || g_str_equal(end, "%")) && number >= 0 &&
			       number <= G_MAXINT
		       ? number
		       : UNKNOWN;
}

static bool read_share(const Limits *limits, const GPtrArray *pool, Request *request,
		       GError **error)
{
	const YamlNode *memory = limits->values[MEMORY], *compute = limits->values[COMPUTE];
	g_auto(GStrv) items = g_strsplit(memory ? memory->text : "", ",", -1);
	const double percent = read_number(compute);

	if (!memory && !compute)
		return true;
	if (compute && (percent <= 0 || percent > 100))
		return yaml_fail(error, compute, "'%s' is 1 to 100, not '%s'", keys[COMPUTE],
				 compute->text);
	request->shared = true;
	request->compute = compute ? MAX((unsigned)percent, 1) : 0;
	request->memory_by_gpu = json_object();
	for (char **item = items; *item; item++)
		if (*g_strstrip(*item) &&
		    !read_size(limits, *item, pool, request->memory_by_gpu, error))
			return false;
	return json_object_size(request->memory_by_gpu) == pool->len ||
	       request_add_sizes(request, "any", error);
}

/* JSON's null if it gives no GPU. */
static json_t *read_request(const Limits *limits, GError **error)
{
	const YamlNode *given = limits->values[COUNT];
	const double count = given ? read_number(given) : 1;
	g_autoptr(GPtrArray) pool = read_pool(limits, error);
	g_autoptr(Request) request = request_new();

	if (!pool)
		return NULL;
	if (given && (count < 0 || count != (unsigned)count)) {
		yaml_fail(error, given, "'gpu_count' is a whole number, not '%s'", given->text);
		return NULL;
	}
	if (pool->len == 0 || count == 0)
		return json_null();
	if (count > pool->len) {
		yaml_fail(error, given, "'gpu_count' is %u, and 'gpu_ids' has %u GPU%s",
			  (unsigned)count, pool->len, plural(pool->len));
		return NULL;
	}
	request->count = (unsigned)count;
	array_foreach(const Gpu, gpu, pool)
		g_ptr_array_add(request->alternatives, g_strdup_printf("id == '%s'", gpu->id));
	return read_share(limits, pool, request, error) ? request_to_json(request) : NULL;
}

json_t *limits_apply(const YamlDocument *list, const Person *person, const Inventory *inventory,
		     GError **error)
{
	g_autoptr(json_t) warnings = json_array();
	g_autoptr(GPtrArray) rules = yaml_items(list->root);
	Limits limits = { .inventory = inventory, .warnings = warnings };

	array_foreach(const YamlNode, rule, rules)
		if (!take_rule(&limits, rule, person, error))
			return NULL;
	const YamlNode *memory = limits.values[MEM_LIMIT], *cpus = limits.values[CPU_LIMIT];

	if (cpus && read_number(cpus) < 0) {
		yaml_fail(error, cpus, "'cpu_limit' is a number, not '%s'", cpus->text);
		return NULL;
	}
	json_t *request = read_request(&limits, error);

	return request ? json_pack("{s:o, s:o, s:o, s:O}", "request", request, "mem-limit",
				   json_text(memory ? memory->text : NULL), "cpu-limit",
				   cpus ? json_real(read_number(cpus)) : json_null(), "warnings",
				   warnings)
		       : NULL;
}
