/* libyaml's own loader takes repeated keys, cycles and any depth, so the tree is built here. */
#include "base/yaml.h"

#include <yaml.h>

#include "base/array.h"
#include "base/text.h"

#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

enum { BYTES_PER_NODE = 16 };

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(yaml_event_t, yaml_event_delete)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(yaml_parser_t, yaml_parser_delete)

typedef struct {
	yaml_parser_t *parser;
	const char *text;
	YamlDocument *document;
	GHashTable *anchors; /* only of nodes that are complete, so there can be no cycle */
	unsigned max_nodes;
} Reader;

bool yaml_fail(GError **error, const YamlNode *node, const char *format, ...)
{
	g_autofree char *message = FORMAT_ARGUMENTS(format);

	return fail(error, ERROR_FAILED, "%s:%u:%u: %s", node->file, node->line, node->column,
		    message);
}

static void node_free(YamlNode *node)
{
	g_free(node->text);
	g_ptr_array_unref(node->items);
	g_free(node);
}

static YamlNode *node_new(const Reader *reader, YamlKind kind, yaml_mark_t mark)
{
	YamlNode *node = g_new(YamlNode, 1);

	*node = (YamlNode){ kind,
			    reader->document->file,
			    mark.line + 1,
			    mark.column + 1,
			    .items = g_ptr_array_new(),
			    .weight = 1 };
	g_ptr_array_add(reader->document->nodes, node);
	return node;
}

/* libyaml's words for these do not say what is there. */
static bool fail_to_parse(const Reader *reader, GError **error)
{
	const yaml_parser_t *parser = reader->parser;
	const bool by_offset = parser->error == YAML_READER_ERROR;
	const char *line = reader->text, *above = "";
	YamlNode *at = node_new(reader, YAML_SCALAR, parser->problem_mark);
	unsigned number = 1;

	for (const char *end;
	     (end = strchr(line, '\n')) &&
	     (by_offset ? end < reader->text + parser->problem_offset : number < at->line);
	     number++) {
		above = line;
		line = end + 1;
	}
	g_autofree char *own = g_strndup(line, strcspn(line, "\n"));
	g_autofree char *previous = g_strndup(above, strcspn(above, "#\n"));

	if (by_offset) {
		at->line = number;
		at->column =
			g_utf8_pointer_to_offset(line, reader->text + parser->problem_offset) + 1;
	} else if (own[strspn(own, " -")] == '\t' && at->column <= strspn(own, " -\t") + 1) {
		at->column = strspn(own, " -") + 1;
		return yaml_fail(error, at, "a tab is used as indentation; YAML takes only spaces");
	}
	if (g_strcmp0(parser->context, "while scanning an alias") == 0)
		return yaml_fail(error, node_new(reader, YAML_SCALAR, parser->context_mark),
				 "a value that starts with * needs quotes, as in \"*\"");
	if (g_str_has_prefix(own, "```"))
		return yaml_fail(error, at, "this line is Markdown's, not YAML; remove it");
	const char *here = text_find_oddity(own, NULL);
	const char *oddity = here ?: text_find_oddity(previous, NULL);

	return yaml_fail(error, at, "%s%s%s%s%s", parser->problem, parser->context ? " " : "",
			 parser->context ?: "",
			 here	  ? "; this line has "
			 : oddity ? "; the line above has "
				  : "",
			 oddity ?: "");
}

static bool next_event(const Reader *reader, yaml_event_t *event, GError **error)
{
	yaml_event_delete(event);
	return yaml_parser_parse(reader->parser, event) || fail_to_parse(reader, error);
}

static bool read_scalar(YamlNode *node, const yaml_event_t *event, GError **error)
{
	const char *at = NULL;

	node->text = g_strdup((const char *)event->data.scalar.value);
	node->quoted = event->data.scalar.style != YAML_PLAIN_SCALAR_STYLE;
	node->spans_lines = event->end_mark.line != event->start_mark.line;
	node->weight += event->data.scalar.length / BYTES_PER_NODE;
	if (strlen(node->text) != event->data.scalar.length ||
	    strstr(node->text, REPLACEMENT_CHARACTER))
		return yaml_fail(error, node, "this is not UTF-8 text; save the file as UTF-8");
	const char *oddity = text_find_oddity(node->text, &at);

	return !oddity || at != node->text || node->quoted ||
	       yaml_fail(error, node, "this starts with %s; type a plain one", oddity);
}

static bool is_merge_key(const YamlNode *key)
{
	return !key->quoted && g_str_equal(key->text, "<<");
}

static bool merge_in(YamlNode *map, GHashTable *keys, const YamlNode *source, GError **error)
{
	if (source->kind == YAML_SCALAR)
		return yaml_fail(error, source, "'<<' takes a mapping, or a list of them");
	for (unsigned i = 0; i < source->items->len; i += source->kind == YAML_MAP ? 2 : 1) {
		YamlNode *item = source->items->pdata[i];

		if (source->kind == YAML_LIST && !merge_in(map, keys, item, error))
			return false;
		if (source->kind == YAML_MAP && g_hash_table_insert(keys, item->text, item)) {
			g_ptr_array_add(map->items, item);
			g_ptr_array_add(map->items, source->items->pdata[i + 1]);
		}
	}
	return true;
}

static bool finish_map(YamlNode *map, GError **error)
{
	g_autoptr(GHashTable) keys = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GPtrArray) written = g_steal_pointer(&map->items);
	const YamlNode *merged = NULL;

	map->items = g_ptr_array_new();
	for (unsigned i = 0; i + 1 < written->len; i += 2) {
		YamlNode *key = written->pdata[i], *value = written->pdata[i + 1];

		if (key->kind != YAML_SCALAR)
			return yaml_fail(error, key, "a key must be a word");
		const YamlNode *first = g_hash_table_lookup(keys, key->text);

		if (first)
			return yaml_fail(error, key,
					 "the key '%s' is repeated; it is already on line %u",
					 key->text, first->line);
		g_hash_table_insert(keys, key->text, key);
		if (is_merge_key(key)) {
			merged = value;
			continue;
		}
		g_ptr_array_add(map->items, key);
		g_ptr_array_add(map->items, value);
	}
	return !merged || merge_in(map, keys, merged, error);
}

static YamlNode *read_node(const Reader *reader, const yaml_event_t *start, unsigned depth,
			   GError **error);

static bool read_items(const Reader *reader, YamlNode *node, unsigned depth, GError **error)
{
	g_auto(yaml_event_t) event = { 0 };

	if (depth > YAML_MAX_DEPTH)
		return yaml_fail(error, node, "this is nested deeper than the limit of %d",
				 YAML_MAX_DEPTH);
	while (next_event(reader, &event, error)) {
		if (event.type == YAML_SEQUENCE_END_EVENT || event.type == YAML_MAPPING_END_EVENT)
			return node->kind == YAML_LIST || finish_map(node, error);
		const unsigned before = reader->document->weight;
		YamlNode *item = read_node(reader, &event, depth + 1, error);

		if (!item)
			return false;
		g_ptr_array_add(node->items, item);
		node->weight += item->weight;
		/* Not this node's alone, or each level that is open could come to the limit. */
		if ((reader->document->weight = before + item->weight) > reader->max_nodes)
			return yaml_fail(
				error, node,
				"with its aliases expanded, this is past the limit of %u values",
				reader->max_nodes);
	}
	return false;
}

static YamlNode *read_node(const Reader *reader, const yaml_event_t *start, unsigned depth,
			   GError **error)
{
	const YamlKind kind = start->type == YAML_MAPPING_START_EVENT	 ? YAML_MAP
			      : start->type == YAML_SEQUENCE_START_EVENT ? YAML_LIST
									 : YAML_SCALAR;
	/* Each kind of event starts with its anchor. */
	const char *anchor = (const char *)start->data.alias.anchor;
	YamlNode *node = node_new(reader, kind, start->start_mark);

	node->bracketed =
		kind == YAML_LIST && start->data.sequence_start.style == YAML_FLOW_SEQUENCE_STYLE;
	if (start->type == YAML_ALIAS_EVENT) {
		YamlNode *meant = g_hash_table_lookup(reader->anchors, anchor);

		if (!meant)
			yaml_fail(error, node, "'*%s' has no complete anchor above it", anchor);
		return meant;
	}
	if (!(kind == YAML_SCALAR ? read_scalar(node, start, error)
				  : read_items(reader, node, depth, error)))
		return NULL;
	if (anchor)
		g_hash_table_insert(reader->anchors, g_strdup(anchor), node);
	return node;
}

static bool read_stream(const Reader *reader, GError **error)
{
	g_auto(yaml_event_t) event = { 0 };

	while (next_event(reader, &event, error)) {
		if (event.type == YAML_STREAM_END_EVENT)
			return true;
		if (event.type != YAML_DOCUMENT_START_EVENT)
			continue;
		const YamlNode *root = next_event(reader, &event, error)
					       ? read_node(reader, &event, 1, error)
					       : NULL;

		if (!root)
			return false;
		if (yaml_is_null(root))
			continue;
		if (reader->document->root)
			return yaml_fail(error, root,
					 "a second document starts here; there can be only one");
		reader->document->root = root;
	}
	return false;
}

static YamlDocument *read_document(const char *file, const char *bytes, size_t size,
				   unsigned max_nodes, GError **error)
{
	if (size > YAML_MAX_BYTES) {
		fail(error, ERROR_FAILED, "%s: it is larger than the limit of %d MiB", file,
		     YAML_MAX_BYTES >> 20);
		return NULL;
	}
	g_autofree char *text = text_decode(bytes, size);
	g_autoptr(GHashTable) anchors =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(YamlDocument) document = g_new(YamlDocument, 1);
	g_auto(yaml_parser_t) parser = { 0 };

	*document = (YamlDocument){ .file = g_strdup(file), .nodes = array_new(node_free) };
	yaml_parser_initialize(&parser);
	yaml_parser_set_input_string(&parser, (const unsigned char *)text, strlen(text));
	return read_stream(&(Reader){ &parser, text, document, anchors, max_nodes }, error)
		       ? g_steal_pointer(&document)
		       : NULL;
}

YamlDocument *yaml_read(const char *file, const char *bytes, size_t size, GError **error)
{
	return read_document(file, bytes, size, YAML_MAX_NODES, error);
}

YamlDocument *yaml_read_small(const char *file, const char *text, unsigned max_nodes,
			      GError **error)
{
	return read_document(file, text, strlen(text), max_nodes, error);
}

void yaml_document_free(YamlDocument *document)
{
	g_ptr_array_unref(document->nodes);
	g_free(document->file);
	g_free(document);
}

bool yaml_is_null(const YamlNode *node)
{
	static const char *const spellings[] = { "", "~", "null", "Null", "NULL", NULL };

	return node->kind == YAML_SCALAR && !node->quoted && g_strv_contains(spellings, node->text);
}

const YamlNode *yaml_get(const YamlNode *map, const char *key)
{
	for (unsigned i = 0; map->kind == YAML_MAP && i < map->items->len; i += 2)
		if (g_str_equal(((YamlNode *)map->items->pdata[i])->text, key))
			return map->items->pdata[i + 1];
	return NULL;
}

const YamlNode *yaml_value(const YamlNode *map, const char *key)
{
	const YamlNode *value = map ? yaml_get(map, key) : NULL;

	return value && !yaml_is_null(value) ? value : NULL;
}

GPtrArray *yaml_items(const YamlNode *value)
{
	GPtrArray *items = g_ptr_array_new();

	if (value && value->kind == YAML_LIST)
		g_ptr_array_extend(items, value->items, NULL, NULL);
	else if (value)
		g_ptr_array_add(items, (YamlNode *)value);
	return items;
}

json_t *yaml_pairs(const YamlNode *map)
{
	YamlNode *const *items = (YamlNode **)map->items->pdata;
	json_t *pairs = json_object();

	for (unsigned i = 0; i < map->items->len; i += 2)
		json_object_set_new(pairs, items[i]->text, json_text(items[i + 1]->text));
	return pairs;
}

void yaml_add_texts(const YamlNode *list, GPtrArray *texts)
{
	g_autoptr(GPtrArray) items = yaml_items(list);

	array_foreach(const YamlNode, item, items)
		g_ptr_array_add(texts, g_strdup(item->text));
}
