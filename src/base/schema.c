#include "base/schema.h"

#include "base/array.h"
#include "base/text.h"
#include "base/units.h"

enum { MAX_NAME = 256, MAX_NUMBER = 1000000 };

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
		return schema_check(key->keys, node, error);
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

bool schema_check(const Key *keys, const YamlNode *map, GError **error)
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
		if (keys->flags & REQUIRED && !yaml_value(map, keys->name))
			return yaml_fail(error, map, "the key '%s' is missing", keys->name);
	return true;
}

bool schema_flag(const YamlNode *value)
{
	return value && text_to_flag(value->text);
}

gint64 schema_number(const YamlNode *value, gint64 otherwise)
{
	return value ? g_ascii_strtoll(value->text, NULL, 10) : otherwise;
}

gint64 schema_duration(const YamlNode *value, gint64 otherwise)
{
	if (value)
		duration_parse(value->text, &otherwise, NULL);
	return otherwise;
}

gint64 schema_size(const YamlNode *value, gint64 otherwise)
{
	if (value)
		size_parse(value->text, &otherwise, NULL);
	return otherwise;
}
