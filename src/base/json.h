/* jansson, fitted to our conventions. */
#pragma once

#include <jansson.h>

#include "base/error.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* Makes jansson abort when memory runs out, as GLib does, so that building a value cannot fail. */
void json_init(void);

/* These give JSON's null for NULL and for UNKNOWN. Invalid UTF-8 is mended. */
json_t *json_text(const char *text);
json_t *json_text_take(char *text);
json_t *json_known(gint64 number);
json_t *json_texts(const GPtrArray *texts);

/* A member of an object. One that is missing or of another type is NULL, UNKNOWN or false. */
const char *json_get_text(const json_t *object, const char *key);
gint64 json_get_number(const json_t *object, const char *key);
bool json_get_flag(const json_t *object, const char *key);

/* Copies of the strings in a member that is a list. */
GPtrArray *json_get_texts(const json_t *object, const char *key);

/* The objects of a member that is a list, by their "id". */
json_t *json_index_by_id(const json_t *object, const char *key);

/* A member that is a list; it is made if it is not there. */
json_t *json_make_list(json_t *object, const char *key);
void json_append_to(json_t *object, const char *key, json_t *item); /* takes the item */

/* Whether a list has this string. */
bool json_has_text(json_t *list, const char *text);

/* json_unpack, with its complaint as ERROR_INVALID. */
bool json_read(json_t *value, GError **error, const char *format, ...);

/* Appends the value and a newline. */
void json_append_line(GString *buffer, const json_t *value);

/*
 * Takes the first line out of the buffer and parses it. With no whole line there yet, it succeeds
 * and leaves *value NULL.
 */
bool json_take_line(GString *buffer, json_t **value, GError **error);

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is declared
#define json_each(item, array)                                                             \
	for (json_t *item = NULL, *item##_all = (array); item##_all; item##_all = NULL)    \
		for (size_t item##_at = 0; (item = json_array_get(item##_all, item##_at)); \
		     item##_at++)
// NOLINTEND(bugprone-macro-parentheses)
