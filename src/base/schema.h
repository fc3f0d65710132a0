/* Which keys a YAML file has, and what form each value takes. */
#pragma once

#include "base/yaml.h"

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

/* Checks every key and value of a map, so that they can be read without further doubt. */
bool schema_check(const Key *keys, const YamlNode *map, GError **error);

/* Values that have passed that check. Each gives `otherwise`, or false, for NULL. */
bool schema_flag(const YamlNode *value);
gint64 schema_number(const YamlNode *value, gint64 otherwise);
gint64 schema_duration(const YamlNode *value, gint64 otherwise);
gint64 schema_size(const YamlNode *value, gint64 otherwise);
