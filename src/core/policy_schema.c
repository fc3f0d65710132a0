#include "core/policy_schema.h"

#include "base/array.h"
#include "base/text.h"
#include "base/units.h"

enum { MAX_NAME = 256, MAX_NUMBER = 1000000 };

typedef enum { NAME, TEXT, FLAG, COUNT, INTEGER, DURATION, SIZE, SECTION, PAIRS } Form;
enum {
	MANY = 1,
	REQUIRED = 2,
	OR_NAME = 4 /* a section may be written as its first key's value */
};

typedef struct Key {
	const char *name;
	Form form;
	unsigned flags;
	const struct Key *keys; /* of a section */
	const char *const *choices;
} Key;

#define KEYS(...)            \
	(const Key[])        \
	{                    \
		__VA_ARGS__, \
		{            \
			0    \
		}            \
	}
#define ONE_OF(...)                      \
	.choices = (const char *const[]) \
	{                                \
		__VA_ARGS__, NULL        \
	}

/* clang-format off */
static const Key label[] = {
	{ "label", NAME, REQUIRED },
	{ "all", FLAG },
	{ "gpu-patterns", TEXT, MANY },
	{ "max-number-gpus", COUNT },
	{ 0 },
};

static const Key profile[] = {
	{ "name", NAME, REQUIRED },
	{ "gpu-labels", SECTION, MANY | OR_NAME, KEYS({ "name", NAME, REQUIRED }) },
	{ "max-gpus", COUNT },
	{ "max-gpus-per-user", COUNT },
	{ "max-time", DURATION },
	{ "max-memory", SIZE },
	{ "max-compute", COUNT },
	{ 0 },
};

static const Key tenant[] = {
	{ "name", NAME, REQUIRED },
	{ "users", NAME, MANY },
	{ "groups", NAME, MANY },
	{ "nomad-namespaces", NAME, MANY },
	{ "resource-profile", NAME },
	{ "priority", INTEGER },
	{ "assigned-sites", SECTION, MANY | OR_NAME,
	  KEYS({ "name", NAME, REQUIRED }, { "resource-profile", NAME }) },
	{ 0 },
};

static const Key mps_daemon[] = {
	{ "pipe-directory", NAME, REQUIRED },
	{ "log-directory", NAME },
	{ "socket", NAME },
	{ "user", NAME },
	{ "multi-user", FLAG },
	{ "gpus", TEXT, MANY },
	{ 0 },
};

static const Key top[] = {
	{ "version", NAME, ONE_OF("1") },
	{ "ignored-gpus", TEXT, MANY },
	{ "extra-drivers", NAME, MANY },
	{ "launchers", SECTION, MANY | OR_NAME,
	  KEYS({ "user", NAME, REQUIRED }, { "tenants", NAME, MANY }) },
	{ "observers", NAME, MANY },
	{ "gpu-labels", SECTION, MANY, label },
	{ "delegate", SECTION, MANY,
	  KEYS({ "label", NAME, REQUIRED }, { "to", NAME, REQUIRED, ONE_OF("slurm", "nomad") }) },
	{ "resource-profiles", SECTION, MANY, profile },
	{ "tenants", SECTION, MANY, tenant },
	{ "sites", SECTION, MANY,
	  KEYS({ "name", NAME, REQUIRED }, { "hosts", NAME, MANY }, { "labels", PAIRS },
	       { "gpu-labels", SECTION, MANY, label }) },
	{ "queue", SECTION, 0, KEYS({ "hold-time", DURATION }) },
	{ "fence", SECTION, 0, KEYS({ "enabled", FLAG }, { "exempt-users", NAME, MANY }) },
	{ "sharing", SECTION, MANY,
	  KEYS({ "label", NAME, REQUIRED }, { "mode", NAME, ONE_OF("mps", "time-slice") },
	       { "max-leases", COUNT }) },
	{ "mps", SECTION, 0,
	  KEYS({ "multi-user", FLAG }, { "set-compute-mode", FLAG }, { "namespaces", FLAG },
	       { "daemons", SECTION, MANY, mps_daemon }) },
	{ 0 },
};
/* clang-format on */

const YamlNode *policy_value(const YamlNode *map, const char *key)
{
	const YamlNode *value = map ? yaml_get(map, key) : NULL;

	return value && !yaml_is_null(value) ? value : NULL;
}

GPtrArray *policy_items(const YamlNode *value)
{
	GPtrArray *items = g_ptr_array_new();

	if (value && value->kind == YAML_LIST)
		g_ptr_array_extend(items, value->items, NULL, NULL);
	else if (value)
		g_ptr_array_add(items, (YamlNode *)value);
	return items;
}

/* "alice, bob" without brackets is one name to YAML, and would quietly match nobody. */
static bool check_name(const Key *key, const YamlNode *node, GError **error)
{
	g_autofree char *printable = text_printable(node->text);
	const char *name = node->text, *oddity = text_find_oddity(name, NULL);

	if (oddity)
		return yaml_fail(error, node, "'%s' has %s in it", name, oddity);
	if (node->spans_lines && !node->quoted)
		return yaml_fail(
			error, node,
			"'%s' is one name that spans lines; each item of a list starts with '- ', at the same depth",
			name);
	if (strchr(name, ','))
		return yaml_fail(error, node, "'%s' has a comma in it; a list is written [a, b]",
				 name);
	if (!*name || strlen(name) > MAX_NAME || !g_str_equal(printable, name) || *name == ' ' ||
	    g_str_has_suffix(name, " "))
		return yaml_fail(
			error, node,
			"'%s' takes 1 to %d printable characters, with no space around them",
			key->name, MAX_NAME);
	g_autofree char *choices = key->choices ? g_strjoinv(" or ", (char **)key->choices) : NULL;

	return !choices || g_strv_contains(key->choices, name) ||
	       yaml_fail(error, node, "'%s' must be %s, not '%s'", key->name, choices, name);
}

static bool check_scalar(const Key *key, const YamlNode *node, GError **error)
{
	const gint64 least = key->form == INTEGER ? -MAX_NUMBER : 0;
	g_autoptr(GError) cause = NULL;
	gint64 number = 0;

	switch (key->form) {
	case NAME:
		return check_name(key, node, error);
	case FLAG:
		return text_to_flag(node->text) >= 0 ||
		       yaml_fail(error, node, "'%s' is true or false, not '%s'", key->name,
				 node->text);
	case COUNT:
	case INTEGER:
		return g_ascii_string_to_signed(node->text, 10, least, MAX_NUMBER, NULL, NULL) ||
		       yaml_fail(error, node, "'%s' takes a whole number from %d to %d, not '%s'",
				 key->name, (int)least, MAX_NUMBER, node->text);
	case DURATION:
	case SIZE:
		if (!(key->form == SIZE ? size_parse : duration_parse)(node->text, &number, &cause))
			return yaml_fail(error, node, "%s", cause->message);
		return number >= MILLISECOND ||
		       yaml_fail(error, node, "'%s' must be more than 0", key->name);
	default:
		return true;
	}
}

static bool check_section(const Key *keys, const YamlNode *map, GError **error);

static bool check_one(const Key *key, const YamlNode *node, GError **error)
{
	const bool nested = key->form == SECTION || key->form == PAIRS;

	if (yaml_is_null(node))
		return yaml_fail(error, node, "an item of '%s' is empty", key->name);
	if (node->kind == YAML_SCALAR && key->flags & OR_NAME)
		return check_scalar(key->keys, node, error);
	if (node->kind != (nested ? YAML_MAP : YAML_SCALAR))
		return yaml_fail(error, node, "'%s' takes %s here", key->name,
				 nested ? "keys and values" : "a single value");
	if (key->form == SECTION)
		return check_section(key->keys, node, error);
	array_foreach(const YamlNode, item, node->items)
		if (item->kind != YAML_SCALAR)
			return yaml_fail(error, item, "each of '%s' takes a single value",
					 key->name);
	return nested || check_scalar(key, node, error);
}

static bool check_value(const Key *key, const YamlNode *value, GError **error)
{
	if (yaml_is_null(value))
		return true;
	if (value->kind != YAML_LIST || !(key->flags & MANY))
		return check_one(key, value, error);
	array_foreach(const YamlNode, item, value->items)
		if (!check_one(key, item, error))
			return false;
	return true;
}

static bool fail_unknown(const Key *keys, const YamlNode *name, GError **error)
{
	g_autoptr(GPtrArray) known = g_ptr_array_new();

	for (; keys->name; keys++)
		g_ptr_array_add(known, (char *)keys->name);
	g_autofree char *hint = text_suggest(name->text, known);

	return yaml_fail(error, name, "unknown key '%s'%s", name->text, hint);
}

static bool check_section(const Key *keys, const YamlNode *map, GError **error)
{
	for (unsigned i = 0; i < map->items->len; i += 2) {
		const YamlNode *name = map->items->pdata[i];
		const Key *key = keys;

		while (key->name && !g_str_equal(key->name, name->text))
			key++;
		if (!key->name)
			return fail_unknown(keys, name, error);
		if (!check_value(key, map->items->pdata[i + 1], error))
			return false;
	}
	for (; keys->name; keys++)
		if (keys->flags & REQUIRED && !policy_value(map, keys->name))
			return yaml_fail(error, map, "the key '%s' is missing", keys->name);
	return true;
}

bool policy_schema_check(const YamlNode *root, GError **error)
{
	if (root->kind != YAML_MAP)
		return yaml_fail(error, root,
				 "a policy has keys and values, such as 'gpu-labels:'");
	return check_section(top, root, error);
}
