/* gres.conf as people write it. */
#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "slurm/gres.h"
#include "slurm/ranges.h"

enum { MAX_BYTES = 16 << 20, MAX_UNITS = 4096, MAX_NAMES = 1000000 };

typedef struct {
	const char *path, *node;
	unsigned line;
	size_t names; /* that its lists have come to so far */
	GPtrArray *units;
	json_t *notes;
} Reader;

static void unit_free(GresUnit *unit)
{
	g_free(unit->name);
	g_free(unit->type);
	g_ptr_array_unref(unit->files);
	g_free(unit);
}

static void note(const Reader *reader, const char *text)
{
	json_array_append_new(
		reader->notes,
		json_text_take(g_strdup_printf("%s:%u: %s", reader->path, reader->line, text)));
}

/* Its keys in lower case, with their values. Slurm lets white space stand around the '='. */
static json_t *read_pairs(const char *line, GError **error)
{
	g_autoptr(json_t) pairs = json_object();

	while (*(line += strspn(line, " \t"))) {
		const size_t length = strcspn(line, " \t=");
		const char *value = line + length + strspn(line + length, " \t");
		g_autofree char *key = g_ascii_strdown(line, (gssize)length);

		if (*value++ != '=') {
			fail(error, ERROR_FAILED, "'%.*s' is not written KEY=VALUE", (int)length,
			     line);
			return NULL;
		}
		value += strspn(value, " \t");
		const bool quoted = *value == '"';
		const size_t size = strcspn(value + quoted, quoted ? "\"" : " \t");

		json_object_set_new(pairs, key, json_text_take(g_strndup(value + quoted, size)));
		line = value + quoted + size + (quoted && value[quoted + size]);
	}
	return g_steal_pointer(&pairs);
}

static GPtrArray *expand(Reader *reader, const json_t *pairs, const char *key, GError **error)
{
	enum { SHOWN = 80 };
	const char *list = json_get_text(pairs, key) ?: "";
	g_autoptr(GPtrArray) names = ranges_expand(list);
	g_autofree char *shown = text_shorten(list, SHOWN);

	if (!names)
		fail(error, ERROR_FAILED,
		     "'%s' is no list of names and ranges, such as a[0-3,6], with at most %d names of %d bytes",
		     shown, RANGES_MAX, RANGES_MAX_NAME);
	else if ((reader->names += names->len) > MAX_NAMES)
		fail(error, ERROR_LIMIT, "a file's lists may come to at most %d names", MAX_NAMES);
	else
		return g_steal_pointer(&names);
	return NULL;
}

/* Takes the files. It is one of the line's `siblings`. */
static void add_unit(const Reader *reader, const json_t *pairs, GPtrArray *files, unsigned siblings)
{
	const gint64 count = MAX(text_to_number(json_get_text(pairs, "count")), 0) / siblings;
	const char *type = json_get_text(pairs, "type");
	const GresUnit unit = { reader->line, g_ascii_strdown(json_get_text(pairs, "name"), -1),
				type ? g_ascii_strdown(type, -1) : NULL, files, count };

	g_ptr_array_add(reader->units, g_memdup2(&unit, sizeof(unit)));
}

/* File names a resource with each of its files, and MultipleFiles one with them all. */
static bool read_line(Reader *reader, const char *line, GError **error)
{
	if (g_ascii_strncasecmp(line, "include ", strlen("include ")) == 0) {
		note(reader, "the file that this includes is not read");
		return true;
	}
	g_autoptr(json_t) pairs = read_pairs(line, error);
	const char *key = json_object_get(pairs, "file")    ? "file"
			  : json_object_get(pairs, "files") ? "files"
							    : "multiplefiles";
	g_autoptr(GPtrArray) nodes = pairs ? expand(reader, pairs, "nodename", error) : NULL;
	g_autoptr(GPtrArray) files = nodes ? expand(reader, pairs, key, error) : NULL;

	if (!files || !json_object_get(pairs, "name") ||
	    (nodes->len > 0 && !texts_have(nodes, reader->node)))
		return files;
	if (reader->units->len + files->len > MAX_UNITS)
		return fail(error, ERROR_LIMIT, "a node may have at most %d files", MAX_UNITS);
	if (g_str_equal(key, "multiplefiles")) {
		add_unit(reader, pairs, g_steal_pointer(&files), 1);
		return true;
	}
	array_foreach(const char, file, files) {
		GPtrArray *one = array_new(g_free);

		g_ptr_array_add(one, g_strdup(file));
		add_unit(reader, pairs, one, files->len);
	}
	return true;
}

GPtrArray *gres_read(const char *path, const char *node, json_t *notes, GError **error)
{
	g_autoptr(GString) bytes = file_load(path, MAX_BYTES, error);

	if (!bytes)
		return NULL;
	g_autofree char *text = text_decode(bytes->str, bytes->len);
	g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
	g_autoptr(GPtrArray) units = array_new(unit_free);
	g_autoptr(GString) whole = g_string_new(NULL);
	Reader reader = { path, node, .units = units, .notes = notes };

	for (unsigned i = 0; lines[i]; i++) {
		*strchrnul(lines[i], '#') = '\0';
		reader.line = whole->len ? reader.line : i + 1;
		g_string_append(whole, g_strchomp(whole->len ? lines[i] : g_strchug(lines[i])));
		if (g_str_has_suffix(whole->str, "\\")) {
			g_string_truncate(whole, whole->len - 1);
			if (lines[i + 1])
				continue;
		}
		if (!read_line(&reader, whole->str, error)) {
			fail_within(error, "%s:%u", path, reader.line);
			return NULL;
		}
		g_string_truncate(whole, 0);
	}
	return g_steal_pointer(&units);
}
