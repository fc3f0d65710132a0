/* Strict reading of JSON objects into structs, from a table of their keys. */
#pragma once

#include "base/json.h"

typedef enum { TEXT, NUMBER, FLAG, TEXTS, OBJECTS } FieldKind;

/* Texts and lists point into the document. */
typedef struct Field {
	const char *key;
	FieldKind kind;
	size_t offset;
	const char *shape;	    /* of a text, as a regular expression, */
	const char *example;	    /* with one that fits */
	const char *const *choices; /* of a text */
	gint64 most;		    /* of a number */
} Field;

/*
 * `fields` ends with an empty row. A number that is left out is UNKNOWN, and anything else keeps
 * its value. The items of OBJECTS are for the caller to read.
 */
bool fields_read(const Field *fields, json_t *object, void *target, GError **error);
