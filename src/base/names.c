#include "base/names.h"

#include "base/array.h"
#include "base/text.h"

const YamlNode *names_find_in(const YamlNode *section, const char *key)
{
	return section->kind == YAML_SCALAR ? section : yaml_get(section, key);
}

bool names_define(const Names *names, const YamlNode *section, const char *key, GError **error)
{
	const YamlNode *name = names_find_in(section, key);
	const YamlNode *first = g_hash_table_lookup(names->nodes, name->text);

	if (first)
		return yaml_fail(error, name, "%s '%s' is already defined on line %u", names->kind,
				 name->text, names_find_in(first, key)->line);
	return g_hash_table_insert(names->nodes, name->text, (YamlNode *)section);
}

bool names_define_all(const Names *names, const YamlNode *list, const char *key, GError **error)
{
	g_autoptr(GPtrArray) sections = yaml_items(list);

	array_foreach(const YamlNode, section, sections)
		if (!names_define(names, section, key, error))
			return false;
	return true;
}

const YamlNode *names_resolve(const Names *names, const YamlNode *name, GError **error)
{
	const YamlNode *section = g_hash_table_lookup(names->nodes, name->text);

	if (section)
		return section;
	g_autoptr(GPtrArray) known = g_ptr_array_new();
	g_autoptr(GList) keys =
		g_list_sort(g_hash_table_get_keys(names->nodes), (GCompareFunc)strcmp);

	for (const GList *key = keys; key; key = key->next)
		g_ptr_array_add(known, key->data);
	g_autofree char *hint = text_suggest(name->text, known);

	yaml_fail(error, name, "no %s is named '%s'%s", names->kind, name->text, hint);
	return NULL;
}

bool names_resolve_all(const Names *names, const YamlNode *list, const char *key, GError **error)
{
	g_autoptr(GPtrArray) items = yaml_items(list);

	array_foreach(const YamlNode, item, items)
		if (!names_resolve(names, names_find_in(item, key), error))
			return false;
	return true;
}
