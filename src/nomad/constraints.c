#include "nomad/constraints.h"

#include "base/array.h"
#include "base/text.h"
#include "base/units.h"

#define USE_A_LABEL "; put it in a label of the policy, and ask by that"

/* Takes the value, which may be NULL. */
static bool add(json_t *list, const char *attribute, const char *operator, char * value)
{
	json_array_append_new(list,
			      json_pack("{s:o, s:s, s:o}", "attribute",
					json_sprintf("${device.%s}", attribute),
					"operator", operator, "value", json_text_take(value)));
	return true;
}

static char *glob_to_regex(const char *glob)
{
	GString *regex = g_string_new("(?i)^");

	for (; *glob; glob++)
		if (*glob == '*' || *glob == '?')
			g_string_append(regex, *glob == '*' ? ".*" : ".");
		else
			g_string_append_printf(regex, "%s%c",
					       strchr("\\.+()|{}^$]", *glob) ? "\\" : "", *glob);
	return g_string_free(g_string_append_c(regex, '$'), FALSE);
}

/* Nomad compares a size only with one that has a unit, and counts the plugin's in whole MiB. */
static char *write_size(gint64 bytes)
{
	return bytes % MEBIBYTE ? g_strdup_printf("%" G_GINT64_FORMAT " KiB", (bytes + 1023) / 1024)
				: g_strdup_printf("%" G_GINT64_FORMAT " MiB", bytes / MEBIBYTE);
}

/* Nomad takes anything else for a number or a flag, which then equals no text. */
static bool is_word(const char *text)
{
	return g_regex_match_simple("^(?!(?i)(t|f|true|false|inf|infinity|nan)$)[A-Za-z]", text, 0,
				    0);
}

/* With a comma, it is sure to be a text. */
static char *write_set(const char *items)
{
	return is_word(items) ? g_strdup(items) : g_strconcat(items, ",", items, NULL);
}

static const char *find_attribute(const char *field, bool shared)
{
	static const char *const names[][2] = {
		{ "vendor", "vendor" },
		{ "name", "attr.model" },
		{ "memory", "attr.memory" },
		{ "display-mode", "attr.display_state" },
		{ "driver-version", "attr.driver_version" },
		{ "compute-capability", "attr.compute_capability" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
		if (g_str_equal(field, names[i][0]))
			return shared && g_str_equal(field, "memory") ? "attr.gpu_memory"
								      : names[i][1];
	return NULL;
}

static bool add_comparison(const json_t *comparison, bool shared, json_t *list, GError **error)
{
	const char *field = json_get_text(comparison, "field"),
		   *operator= json_get_text(comparison, "operator");
	const char *value = json_get_text(comparison, "value"),
		   *attribute = find_attribute(field, shared);
	const bool equal = g_str_equal(operator, "=="), glob = strpbrk(value, "*?[");
	const bool version =
		g_str_has_suffix(field, "-version") || g_str_has_suffix(field, "-capability");
	const char *sign = equal ? "=" : operator;

	if (g_str_equal(field, "memory"))
		return add(list, attribute, "is_set", NULL) &&
		       add(list, attribute, sign,
			   write_size(json_get_number(comparison, "number")));
	if (version && !glob)
		return add(list, attribute, "version", g_strjoin(" ", sign, value, NULL));
	if (attribute && equal && !strchr(value, '['))
		return add(list, attribute, "regexp", glob_to_regex(value));
	if (g_str_equal(field, "vendor") && g_str_equal(operator, "!=") && !glob)
		return add(list, attribute, "!=", g_ascii_strdown(value, -1));
	if (g_str_equal(field, "labels") && equal && !glob)
		return add(list, "attr.labels", "set_contains", write_set(value));
	return fail(error, ERROR_FAILED, "Nomad cannot express '%s', because %s" USE_A_LABEL,
		    json_get_text(comparison, "written"),
		    attribute ? "it has no such comparison of texts"
			      : "it knows only what the GPUs of a group have in common");
}

static bool add_pattern(const char *text, bool shared, json_t *list, GError **error)
{
	g_autoptr(Pattern) pattern = pattern_parse(text, NULL);
	g_autoptr(json_t) comparisons = pattern_to_json(pattern);

	json_each(comparison, comparisons)
		if (!add_comparison(comparison, shared, list, error))
			return false;
	return true;
}

static bool add_share(const Request *request, json_t *list, GError **error)
{
	const gint64 size =
		request->memory->len ? g_array_index(request->memory, gint64, 0) : MEMORY_ANY;

	if (request->memory->len > 1)
		return fail(error, ERROR_FAILED,
			    "Nomad cannot express a size for each GPU; give one for all");
	return (size == MEMORY_ANY || add(list, "attr.memory", ">=", write_size(size))) &&
	       (!request->compute ||
		add(list, "attr.compute", ">=", g_strdup_printf("%u", request->compute)));
}

bool constraints_for_request(const Request *request, json_t *list, GError **error)
{
	g_autoptr(GString) labels = g_string_new(NULL);

	if (request->alternatives->len > 1)
		return fail(error, ERROR_FAILED,
			    "Nomad cannot express a choice among several gpu-patterns" USE_A_LABEL);
	array_foreach(const char, label, request->labels)
		text_append_item(labels, ",", "%s", label);

	if (labels->len > 0)
		add(list, "attr.labels", "set_contains_any", write_set(labels->str));
	return (request->alternatives->len == 0 ||
		add_pattern(request->alternatives->pdata[0], request->shared, list, error)) &&
	       add_share(request, list, error);
}

/*
 * The entries of the plugin's "site_labels" of which any one makes this hold; false if that is not
 * its form.
 */
static bool list_entries(const json_t *match, GString *entries)
{
	const char *label = json_get_text(match, "label"), *value = json_get_text(match, "value");
	json_t *any = json_object_get(match, "or");

	json_each(item, any)
		if (!list_entries(item, entries))
			return false;
	if (any)
		return true;
	if (!label || json_object_get(match, "regex") || strchr(label, ',') ||
	    strchr(value ?: "", ','))
		return false;
	text_append_item(entries, ",", "%s%s%s", label, value ? "=" : "", value ?: "");
	return true;
}

static bool add_negation(const json_t *match, json_t *list)
{
	const char *label = json_get_text(match, "label"), *value = json_get_text(match, "value");
	g_autofree char *attribute = g_strconcat("attr.site.", label, NULL);

	if (!label || json_object_get(match, "regex"))
		return false;
	if (!value)
		return add(list, attribute, "is_not_set", NULL);
	return is_word(value) && add(list, attribute, "!=", g_strdup(value));
}

static bool add_sites(const json_t *match, bool negated, json_t *list)
{
	json_t *all = json_object_get(match, negated ? "or" : "and");
	g_autoptr(GString) entries = g_string_new(NULL);
	g_autofree char *attribute = g_strconcat("attr.site.", json_get_text(match, "label"), NULL);

	json_each(item, all)
		if (!add_sites(item, negated, list))
			return false;
	if (all)
		return true;
	if (json_object_get(match, "not"))
		return add_sites(json_object_get(match, "not"), !negated, list);
	if (json_get_flag(match, "unlabelled"))
		return add(list, "attr.site_labels", negated ? "is_set" : "is_not_set", NULL);
	if (negated)
		return add_negation(match, list);
	if (json_get_text(match, "regex"))
		return add(list, attribute, "regexp",
			   g_strdup_printf("(?:%s)", json_get_text(match, "regex")));
	return list_entries(match, entries) &&
	       add(list, "attr.site_labels", "set_contains_any", write_set(entries->str));
}

bool constraints_for_sites(const json_t *match, json_t *list, GError **error)
{
	return add_sites(match, false, list) ||
	       fail(error, ERROR_FAILED,
		    "Nomad cannot express this match-site-labels: an 'or' can join only '=' and bare labels, and '!=' takes only a word; give those sites a label of their own");
}
