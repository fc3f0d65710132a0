#include "doctor/hcl.h"

#include "base/text.h"

enum { MAX_KEY = 1024 };

/* Comments and here-documents, and then the tokens that count: strings, words and signs. */
static const char tokens[] = "#[^\\n]*|//[^\\n]*|/\\*.*?\\*/|<<-?(\\w+)\\n.*?\\n\\s*\\1\\b|"
			     "(\"(?:[^\"\\\\\\n]|\\\\.)*+\"|[\\w.-]+|[][{}=:,])";

typedef struct {
	json_t *settings;
	GString *key;
	GArray *blocks; /* gsize: where the key of each open one ends */
	bool assigning;
} Reader;

static void end_setting(Reader *reader)
{
	const GArray *blocks = reader->blocks;

	g_string_truncate(reader->key,
			  blocks->len > 0 ? g_array_index(blocks, gsize, blocks->len - 1) : 0);
	reader->assigning = false;
}

static void put(const Reader *reader, const char *value)
{
	if (reader->key->len <= MAX_KEY)
		json_object_set_new(reader->settings, reader->key->str, json_text(value));
}

static void take(Reader *reader, const char *token)
{
	g_autofree char *word =
		*token == '"' ? g_strndup(token + 1, strlen(token) - 2) : g_strdup(token);

	if (*token == '=' || *token == ':') {
		reader->assigning = true;
	} else if (*token == '{' || *token == '[') {
		put(reader, "");
		g_array_append_val(reader->blocks, reader->key->len);
		reader->assigning = false;
	} else if (*token == '}' || *token == ']') {
		g_array_set_size(reader->blocks, MAX(reader->blocks->len, 1) - 1);
		end_setting(reader);
	} else if (*token == ',') {
		end_setting(reader);
	} else if (reader->assigning) {
		put(reader, word);
		end_setting(reader);
	} else {
		text_append_item(reader->key, ".", "%s", word);
	}
}

void hcl_read(const char *text, json_t *settings)
{
	g_autoptr(GRegex) regex = g_regex_new(tokens, G_REGEX_DOTALL | G_REGEX_RAW, 0, NULL);
	g_autoptr(GString) key = g_string_new(NULL);
	g_autoptr(GArray) blocks = g_array_new(FALSE, FALSE, sizeof(gsize));
	g_autoptr(GMatchInfo) match = NULL;
	Reader reader = { settings, key, blocks };

	for (g_regex_match(regex, text, 0, &match); g_match_info_matches(match);
	     g_match_info_next(match, NULL)) {
		g_autofree char *whole = g_match_info_fetch(match, 0),
				*token = g_match_info_fetch(match, 2);

		if (token && *token)
			take(&reader, token);
		else if (*whole == '<')
			end_setting(&reader);
	}
}
