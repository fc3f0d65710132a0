/* Things of one kind that a YAML file defines by name, and refers to elsewhere. */
#pragma once

#include "base/yaml.h"

typedef struct {
	const char *kind;  /* for messages: "tenant" */
	GHashTable *nodes; /* name to its section, both borrowed */
} Names;

/* A section's name: its value for `key`, or itself if it was written as that alone. */
const YamlNode *names_find_in(const YamlNode *section, const char *key);

/* These fail if a name has been defined before. */
bool names_define(const Names *names, const YamlNode *section, const char *key, GError **error);
bool names_define_all(const Names *names, const YamlNode *list, const char *key, GError **error);

/* The section with that name. The error suggests a similar one. */
const YamlNode *names_resolve(const Names *names, const YamlNode *name, GError **error);

/* Each item is a name, or a section that has one under `key`. */
bool names_resolve_all(const Names *names, const YamlNode *list, const char *key, GError **error);
