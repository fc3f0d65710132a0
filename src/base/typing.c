/* Text as people type and save it. text.h declares these. */
#include "base/array.h"
#include "base/text.h"

enum { LONGEST_COMPARED = 64 };

/* The letters that have to be added, dropped or changed; letter case is free. */
static size_t distance(const char *a, const char *b)
{
	const size_t length = strlen(b);
	g_autofree size_t *row = g_new(size_t, length + 1);

	for (size_t j = 0; j <= length; j++)
		row[j] = j;
	for (; *a; a++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= length; j++) {
			const size_t changed =
				diagonal + (g_ascii_tolower(*a) != g_ascii_tolower(b[j - 1]));

			diagonal = row[j];
			row[j] = MIN(changed, MIN(row[j], row[j - 1]) + 1);
		}
	}
	return row[length];
}

char *text_suggest(const char *word, const GPtrArray *known)
{
	const size_t length = strlen(word);
	const char *nearest = NULL;
	size_t least = G_MAXSIZE;

	array_foreach(const char, candidate, known) {
		const size_t apart = length > LONGEST_COMPARED ? least : distance(word, candidate);
		const bool part = MIN(length, strlen(candidate)) > 3 &&
				  (strstr(candidate, word) || strstr(word, candidate));

		if (apart < least && (apart <= MAX(2, length / 3) || part)) {
			nearest = candidate;
			least = apart;
		}
	}
	return nearest ? g_strdup_printf("; did you mean '%s'?", nearest) : g_strdup("");
}

const char *text_find_oddity(const char *text, const char **at)
{
	for (; *text; text = g_utf8_next_char(text)) {
		const gunichar character = g_utf8_get_char(text);
		const GUnicodeType type = g_unichar_type(character);

		if (at)
			*at = text;
		if (character < 0x80)
			continue;
		if (type == G_UNICODE_INITIAL_PUNCTUATION || type == G_UNICODE_FINAL_PUNCTUATION ||
		    character == 0x201a || character == 0x201e)
			return "a typographic quote";
		if (type == G_UNICODE_SPACE_SEPARATOR)
			return "a non-breaking or other unusual space";
		if (type == G_UNICODE_DASH_PUNCTUATION || character == 0x2212)
			return "a typographic dash";
	}
	return NULL;
}

static char *decode_utf16(const guint8 *bytes, size_t size, bool big_endian)
{
	g_autofree gunichar2 *units = g_new0(gunichar2, size / 2 + 1);

	for (size_t i = 0; i < size / 2; i++)
		units[i] = (bytes[2 * i + !big_endian] << 8 | bytes[2 * i + big_endian]) ?: 0xfffd;
	return g_utf16_to_utf8(units, -1, NULL, NULL, NULL);
}

char *text_decode(const char *bytes, size_t size)
{
	const guint8 *start = (const guint8 *)(size >= 2 ? bytes : "  ");
	const bool big_endian = (start[0] == 0xfe && start[1] == 0xff) || (!start[0] && start[1]);
	const bool little_endian =
		(start[0] == 0xff && start[1] == 0xfe) || (start[0] && !start[1]);
	g_autofree char *text =
		(big_endian || little_endian ? decode_utf16(start, size, big_endian) : NULL)
			?: g_utf8_make_valid(bytes, (gssize)size);

	return g_strdup(g_utf8_get_char(text) == 0xfeff ? g_utf8_next_char(text) : text);
}
