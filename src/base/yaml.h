/* YAML, and so JSON, as a tree whose nodes know where they were written. */
#pragma once

#include "base/json.h"

enum {
	YAML_MAX_BYTES = 4 << 20,
	YAML_MAX_DEPTH = 32,
	YAML_MAX_NODES = 1000000, /* with every alias expanded */
};

typedef enum { YAML_SCALAR, YAML_LIST, YAML_MAP } YamlKind;

typedef struct YamlNode {
	YamlKind kind;
	const char *file;
	unsigned line, column; /* from 1 */
	char *text;	       /* of a scalar */
	bool quoted, spans_lines;
	bool bracketed;	  /* a list that is written [a, b] */
	GPtrArray *items; /* of a list; of a map, keys and values in turn, with "<<" merged in */
	unsigned weight;  /* the nodes that it expands to, a long text counting as several */
} YamlNode;

typedef struct {
	const YamlNode *root; /* NULL if the file has nothing but comments */
	char *file;
	GPtrArray *nodes;
	unsigned weight; /* of all that has been read */
} YamlDocument;

/* Every error starts with `file`, and where it can with the line and column. */
YamlDocument *yaml_read(const char *file, const char *bytes, size_t size, GError **error);

/* The same, with a limit on its nodes that is lower than YAML_MAX_NODES. */
YamlDocument *yaml_read_small(const char *file, const char *text, unsigned max_nodes,
			      GError **error);
void yaml_document_free(YamlDocument *document);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(YamlDocument, yaml_document_free)

bool yaml_is_null(const YamlNode *node);

/* A map's value for a key, or NULL. */
const YamlNode *yaml_get(const YamlNode *map, const char *key);

/* The same, but an empty value is NULL too, and so may `map` be. */
const YamlNode *yaml_value(const YamlNode *map, const char *key);

/* The items of a list. A single value is a list of one, and NULL a list of none. */
GPtrArray *yaml_items(const YamlNode *value);

/* Appends a copy of the text of each of those. */
void yaml_add_texts(const YamlNode *list, GPtrArray *texts);

/* A map of single values, as an object of strings. */
json_t *yaml_pairs(const YamlNode *map);

/* An error at a node. Returns false. */
bool yaml_fail(GError **error, const YamlNode *node, const char *format, ...) G_GNUC_PRINTF(3, 4);
