#include "core/pattern.h"

#include <fnmatch.h>

#include "base/array.h"
#include "base/text.h"
#include "base/units.h"

#define SPACE " \t\r\n\f"

typedef enum { TEXT, VERSION, NUMBER, SIZE, FLAG } Type;

/* The outcomes of a comparison for which an operator holds. */
typedef enum { BELOW = 1, SAME = 2, ABOVE = 4 } Operator;

static const struct field {
	const char *name;
	Type type;
	const char *key; /* in the GPU's JSON, if that differs */
	bool from_nvml;	 /* for an NVIDIA GPU, nothing else tells it */
} fields[] = {
	{ "id", TEXT },
	{ "index", NUMBER },
	{ "vendor", TEXT },
	{ "name", TEXT },
	{ "serial", TEXT, .from_nvml = true },
	{ "memory", SIZE, "memory-bytes", .from_nvml = true },
	{ "driver-version", VERSION },
	{ "compute-mode", TEXT, .from_nvml = true },
	{ "compute-capability", VERSION, .from_nvml = true },
	{ "display-mode", TEXT, .from_nvml = true },
	{ "pci", TEXT },
	{ "numa", NUMBER },
	{ "parent", TEXT },
	{ "labels", TEXT },
	{ "nodes", TEXT },
	{ "health", TEXT },
	{ "health-reason", TEXT },
	{ "drained", FLAG },
	{ "drain-reason", TEXT },
	{ "delegated-to", TEXT },
};

static const struct {
	const char *sign;
	Operator holds;
} operators[] = {
	{ "==", SAME },		{ "!=", BELOW | ABOVE }, { "<=", BELOW | SAME },
	{ ">=", ABOVE | SAME }, { "<", BELOW },		 { ">", ABOVE },
};

typedef struct {
	const struct field *field;
	Operator holds;
	char *value, *written;
	gint64 number;
} Comparison;

struct Pattern {
	GPtrArray *comparisons;
};

static void comparison_free(Comparison *comparison)
{
	g_free(comparison->value);
	g_free(comparison->written);
	g_free(comparison);
}

/* Each of these reads at *at, and moves it on, or on a failure to the place of the fault. */

static bool read_field(const char **at, Comparison *comparison, GError **error)
{
	g_autofree char *name = g_strndup(*at, strcspn(*at, SPACE "=!<>,'\""));
	g_autoptr(GPtrArray) known = g_ptr_array_new();

	for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
		g_ptr_array_add(known, (char *)fields[i].name);
		if (g_ascii_strcasecmp(name, fields[i].name) == 0)
			comparison->field = &fields[i];
	}
	if (!*name)
		return fail(error, ERROR_INVALID, "expected a field, as in name == \"*H100*\"");
	if (comparison->field) {
		*at += strlen(name);
		return true;
	}
	g_autofree char *hint = text_suggest(name, known);

	return fail(error, ERROR_INVALID, "unknown field '%s'%s", name, hint);
}

static bool read_operator(const char **at, Comparison *comparison, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(operators); i++) {
		if (g_str_has_prefix(*at, operators[i].sign)) {
			comparison->holds = operators[i].holds;
			*at += strlen(operators[i].sign);
			return true;
		}
	}
	return fail(error, ERROR_INVALID, "expected one of == != < <= > >=");
}

static bool is_glob(const char *text)
{
	return strpbrk(text, "*?[");
}

static bool is_equality(const Comparison *comparison)
{
	return comparison->holds == SAME || comparison->holds == (BELOW | ABOVE);
}

static bool convert(Comparison *comparison, GError **error)
{
	const char *value = comparison->value, *name = comparison->field->name;

	switch (comparison->field->type) {
	case SIZE:
		return size_parse(value, &comparison->number, error);
	case NUMBER:
		return (comparison->number = text_to_number(value)) >= 0 ||
		       fail(error, ERROR_INVALID, "%s takes a whole number, not '%s'", name, value);
	case FLAG:
		return (comparison->number = text_to_flag(value)) >= 0 ||
		       fail(error, ERROR_INVALID, "%s is true or false, not '%s'", name, value);
	case VERSION:
		return (is_glob(value) && is_equality(comparison)) ||
		       (g_ascii_isdigit(*value) && !value[strspn(value, "0123456789.")]) ||
		       fail(error, ERROR_INVALID, "%s takes a version like \"8.6\", not '%s'", name,
			    value);
	default:
		return true;
	}
}

/* A value that is one word needs no quotes, nor does a size. */
static bool read_value(const char **at, Comparison *comparison, GError **error)
{
	const bool quoted = **at == '"' || **at == '\'';
	const char *ends = comparison->field->type == SIZE ? ",'\"=<>" : SPACE ",'\"=<>";
	const char *end = quoted ? strchr(*at + 1, **at) : *at + strcspn(*at, ends);

	if (!end)
		return fail(error, ERROR_INVALID, "this quote is never closed");
	if (end == *at)
		return fail(error, ERROR_INVALID, "expected a value");
	comparison->value = g_strndup(*at + quoted, end - *at - quoted);
	if (!quoted)
		g_strchomp(comparison->value);
	if (!convert(comparison, error))
		return false;
	*at = end + quoted;
	return true;
}

static bool read_comparison(const char **at, Comparison *comparison, GError **error)
{
	static bool (*const steps[])(const char **, Comparison *,
				     GError **) = { read_field, read_operator, read_value };
	const char *start = *at + strspn(*at, SPACE);

	for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
		*at += strspn(*at, SPACE);
		char first[8];
		const char *oddity = text_find_oddity(g_utf8_strncpy(first, *at, 1), NULL);

		if (oddity)
			return fail(error, ERROR_INVALID, "this is %s; type a plain one", oddity);
		if (!steps[i](at, comparison, error))
			return false;
	}
	comparison->written = g_strchomp(g_strndup(start, *at - start));
	*at += strspn(*at, SPACE);
	return !**at || **at == ',' ||
	       fail(error, ERROR_INVALID,
		    "expected a comma, which means 'and'; is a quote missing?");
}

Pattern *pattern_parse_at(const char *text, unsigned *column, GError **error)
{
	g_autoptr(Pattern) pattern = g_new(Pattern, 1);
	const char *at = text;

	pattern->comparisons = array_new(comparison_free);
	*column = 1;
	if (strlen(text) > PATTERN_MAX_BYTES || !g_utf8_validate(text, -1, NULL)) {
		fail(error, ERROR_INVALID, "a pattern is UTF-8 text of at most %d bytes",
		     PATTERN_MAX_BYTES);
		return NULL;
	}
	do {
		Comparison *comparison = g_new0(Comparison, 1);

		g_ptr_array_add(pattern->comparisons, comparison);
		if (!read_comparison(&at, comparison, error)) {
			*column = g_utf8_pointer_to_offset(text, at) + 1;
			return NULL;
		}
	} while (*at++);
	return g_steal_pointer(&pattern);
}

Pattern *pattern_parse(const char *text, GError **error)
{
	enum { SHOWN = 120 };
	unsigned column = 0;
	Pattern *pattern = pattern_parse_at(text, &column, error);
	g_autofree char *shown = pattern ? NULL : text_shorten(text, SHOWN);

	if (!pattern)
		fail_within(error, "column %u of `%s`", column, shown);
	return pattern;
}

void pattern_free(Pattern *pattern)
{
	g_ptr_array_unref(pattern->comparisons);
	g_free(pattern);
}

/* Unicode's tables are slow, and a request can have thousands of comparisons. */
static char *fold(const char *text)
{
	return g_str_is_ascii(text) ? g_ascii_strdown(text, -1) : g_utf8_casefold(text, -1);
}

/* Names from pci.ids have brackets in them, so those may also stand for themselves. */
bool glob_matches(const char *glob, const char *text)
{
	g_autofree char *folded_glob = fold(glob), *folded = fold(text);

	return g_pattern_match_simple(folded_glob, folded) ||
	       (strchr(glob, '[') && fnmatch(folded_glob, folded, FNM_NOESCAPE) == 0);
}

static Operator compare_numbers(guint64 a, guint64 b)
{
	return a < b ? BELOW : a > b ? ABOVE : SAME;
}

static Operator compare_versions(const char *a, const char *b)
{
	Operator outcome = SAME;

	while (outcome == SAME && (*a || *b)) {
		outcome = compare_numbers(g_ascii_strtoull(a, NULL, 10),
					  g_ascii_strtoull(b, NULL, 10));
		a = strchrnul(a, '.');
		b = strchrnul(b, '.');
		a += *a == '.';
		b += *b == '.';
	}
	return outcome;
}

static Operator compare(const Comparison *comparison, const json_t *value)
{
	const char *text = json_string_value(value);

	if (!text)
		return compare_numbers(json_is_true(value) ? 1 : json_integer_value(value),
				       comparison->number);
	if (comparison->field->type == VERSION && !is_glob(comparison->value))
		return compare_versions(text, comparison->value);
	if (is_equality(comparison))
		return glob_matches(comparison->value, text) ? SAME : ABOVE;
	const int order = g_ascii_strcasecmp(text, comparison->value);

	return order < 0 ? BELOW : order > 0 ? ABOVE : SAME;
}

/* A list is != a value if none of its items is that value, and otherwise one item is enough. */
static bool holds(const Comparison *comparison, const json_t *gpu)
{
	json_t *value = json_object_get(gpu, comparison->field->key ?: comparison->field->name);
	const bool negated = comparison->holds == (BELOW | ABOVE);

	if (!json_is_array(value))
		return !json_is_null(value) && compare(comparison, value) & comparison->holds;
	json_each(item, value)
		if (compare(comparison, item) & (negated ? SAME : comparison->holds))
			return !negated;
	return negated;
}

const char *pattern_mismatch(const Pattern *pattern, const Gpu *gpu)
{
	g_autoptr(json_t) shown = gpu_to_json(gpu);

	array_foreach(const Comparison, comparison, pattern->comparisons)
		if (!holds(comparison, shown))
			return comparison->written;
	return NULL;
}

bool pattern_matches(const Pattern *pattern, const Gpu *gpu)
{
	return !pattern_mismatch(pattern, gpu);
}

/* A card that has never been opened has no UUID, and may have only pci.ids' name. */
static bool needs_nvml(const Comparison *comparison, const Gpu *gpu)
{
	const char *field = comparison->field->name;
	const bool by_uuid = g_str_equal(field, "id") && !gpu_id_is_address(comparison->value);

	return comparison->field->from_nvml ||
	       (gpu_id_is_address(gpu->id) && (by_uuid || g_str_equal(field, "name")));
}

bool pattern_may_match(const Pattern *pattern, const Gpu *gpu)
{
	g_autoptr(json_t) shown = gpu_to_json(gpu);

	array_foreach(const Comparison, comparison, pattern->comparisons)
		if (!needs_nvml(comparison, gpu) && !holds(comparison, shown))
			return false;
	return true;
}

bool pattern_reads(const Pattern *pattern, const char *field)
{
	array_foreach(const Comparison, comparison, pattern->comparisons)
		if (g_str_equal(comparison->field->name, field))
			return true;
	return false;
}

bool patterns_match(const GPtrArray *patterns, const Gpu *gpu)
{
	array_foreach(const Pattern, pattern, patterns)
		if (pattern_matches(pattern, gpu))
			return true;
	return false;
}

json_t *pattern_to_json(const Pattern *pattern)
{
	json_t *list = json_array();

	array_foreach(const Comparison, comparison, pattern->comparisons)
		for (size_t i = 0; i < G_N_ELEMENTS(operators); i++)
			if (operators[i].holds == comparison->holds)
				json_array_append_new(
					list, json_pack("{s:s, s:s, s:o, s:I, s:o}", "field",
							comparison->field->name, "operator",
							operators[i].sign, "value",
							json_text(comparison->value), "number",
							(json_int_t)comparison->number, "written",
							json_text(comparison->written)));
	return list;
}
