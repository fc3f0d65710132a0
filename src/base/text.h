/* Text on its way to a person. Whatever came from a user or a driver passes through here. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* In a variadic function: its arguments, formatted into a new string. */
#define FORMAT_ARGUMENTS(format)                                    \
	({                                                          \
		va_list arguments_;                                 \
		va_start(arguments_, format);                       \
		char *text_ = g_strdup_vprintf(format, arguments_); \
		va_end(arguments_);                                 \
		text_;                                              \
	})

/* A copy with control characters, invisible marks and invalid bytes spelt out as escapes. */
char *text_printable(const char *text);

/* Replaces an owned text with a copy of `text`. Either may be NULL. */
void text_set(char **field, const char *text);

/* A copy in valid UTF-8, of at most `limit` bytes; a cut is marked with "...". */
char *text_shorten(const char *text, size_t limit);

/* The number that all of `text` is, in decimal or with 0x. Otherwise, and for NULL, -1. */
gint64 text_to_number(const char *text);

/* 1 for true, yes or on and 0 for their opposites, in any case; otherwise -1. */
int text_to_flag(const char *text);

bool texts_have(const GPtrArray *texts, const char *text);

/* Whether both are known, and equal. */
bool text_same(const char *a, const char *b);

/* "; did you mean 'X'?" with the nearest of `known`, or "" if none is near. */
char *text_suggest(const char *word, const GPtrArray *known);

/* The name of the first character that word processors put in place of a plain one, or NULL. */
const char *text_find_oddity(const char *text, const char **at);

/*
 * A file's text as UTF-8, from that or UTF-16, with no byte order mark. What is invalid becomes
 * U+FFFD.
 */
char *text_decode(const char *bytes, size_t size);

/* The rest of the first line that starts with `prefix`, or NULL. */
char *text_after_prefix(const char *lines, const char *prefix);

/* Appends an item to a list, after the separator unless it is the first. */
void text_append_item(GString *list, const char *separator, const char *format, ...)
	G_GNUC_PRINTF(3, 4);

/* "" or "s", to follow a noun. */
const char *plural(size_t count);

/* Writes one printable line to stderr, after the program's name. */
void say(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* If stderr is systemd's journal, which names the program itself, `say` no longer does. */
void say_heed_journal(void);
