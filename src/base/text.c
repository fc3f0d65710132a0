#include "base/text.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static bool steers_the_terminal(gunichar character)
{
	switch (g_unichar_type(character)) {
	case G_UNICODE_CONTROL:
	case G_UNICODE_FORMAT:
	case G_UNICODE_LINE_SEPARATOR:
	case G_UNICODE_PARAGRAPH_SEPARATOR:
		return true;
	default:
		return false;
	}
}

char *text_printable(const char *text)
{
	GString *out = g_string_new(NULL);

	while (*text) {
		gunichar character = g_utf8_get_char_validated(text, -1);

		if (!g_unichar_validate(character)) {
			g_string_append_printf(out, "\\x%02x", (unsigned char)*text++);
			continue;
		}
		if (steers_the_terminal(character))
			g_string_append_printf(out, character < 0x80 ? "\\x%02x" : "\\u%04x",
					       character);
		else
			g_string_append_unichar(out, character);
		text = g_utf8_next_char(text);
	}
	return g_string_free(out, FALSE);
}

void text_set(char **field, const char *text)
{
	char *copy = g_strdup(text);

	g_free(*field);
	*field = copy;
}

char *text_shorten(const char *text, size_t limit)
{
	static const char cut[] = "...";
	char *valid = g_utf8_make_valid(text, -1);

	if (strlen(valid) > limit)
		memcpy(g_utf8_prev_char(valid + limit - strlen(cut) + 1), cut, sizeof(cut));
	return valid;
}

gint64 text_to_number(const char *text)
{
	const bool hexadecimal = text && g_str_has_prefix(text, "0x");
	gint64 number = -1;

	g_ascii_string_to_signed(text ? text + (hexadecimal ? 2 : 0) : "", hexadecimal ? 16 : 10, 0,
				 G_MAXINT64, &number, NULL);
	return number;
}

int text_to_flag(const char *text)
{
	static const char *const words[] = { "false", "true", "no", "yes", "off", "on" };

	for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
		if (g_ascii_strcasecmp(text, words[i]) == 0)
			return (int)(i % 2);
	return -1;
}

bool texts_have(const GPtrArray *texts, const char *text)
{
	return g_ptr_array_find_with_equal_func((GPtrArray *)texts, text, g_str_equal, NULL);
}

bool text_same(const char *a, const char *b)
{
	return a && b && g_str_equal(a, b);
}

char *text_after_prefix(const char *lines, const char *prefix)
{
	for (const char *line = lines; *line; line += *line == '\n') {
		const char *end = strchrnul(line, '\n');

		if (g_str_has_prefix(line, prefix))
			return g_strndup(line + strlen(prefix), end - line - strlen(prefix));
		line = end;
	}
	return NULL;
}

void text_append_item(GString *list, const char *separator, const char *format, ...)
{
	g_autofree char *item = FORMAT_ARGUMENTS(format);

	g_string_append(g_string_append(list, list->len ? separator : ""), item);
}

const char *plural(size_t count)
{
	return count == 1 ? "" : "s";
}

static bool journal_names_us;

/* A child of a service inherits the variable, wherever its stderr leads. */
void say_heed_journal(void)
{
	struct stat facts;

	if (fstat(STDERR_FILENO, &facts) < 0)
		return;
	g_autofree char *stream = g_strdup_printf("%llu:%llu", (unsigned long long)facts.st_dev,
						  (unsigned long long)facts.st_ino);

	journal_names_us = text_same(g_getenv("JOURNAL_STREAM"), stream);
}

void say(const char *format, ...)
{
	g_autofree char *message = FORMAT_ARGUMENTS(format);
	g_autofree char *printable = text_printable(message);

	if (journal_names_us)
		fprintf(stderr, "%s\n", printable);
	else
		fprintf(stderr, "%s: %s\n", program_invocation_short_name, printable);
}
