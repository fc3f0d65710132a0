/* Typed loops over GLib's containers. The body must not add or remove elements. */
#pragma once

#include <glib.h>

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments form a declaration
#define array_foreach(Type, item, array)                                        \
	for (Type *item = NULL, **item##_at = (Type **)(array)->pdata;          \
	     item##_at && item##_at < (Type **)(array)->pdata + (array)->len && \
	     (item = *item##_at);                                               \
	     item##_at++)

#define queue_foreach(Type, item, queue)                             \
	for (Type *item = NULL, *item##_at = (Type *)(queue)->head;  \
	     item##_at && (item = ((const GList *)item##_at)->data); \
	     item##_at = (Type *)((const GList *)item##_at)->next)
// NOLINTEND(bugprone-macro-parentheses)

/* An array that frees its elements with any function that takes one of them. */
#define array_new(free_element) g_ptr_array_new_with_free_func((GDestroyNotify)(free_element))
