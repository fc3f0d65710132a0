/* A request's terms, as the protocol and the ledger have them and as people write them. */
#include "base/text.h"
#include "base/units.h"
#include "core/request.h"

/* The terms that are a name or a list of texts. */
static const struct term {
	const char *key;
	size_t offset;
	enum { NAME, NAMES, MATCHES, PREFERENCES } kind;
	bool recent; /* it is null when it is empty */
} terms[] = {
	{ "labels", offsetof(Request, labels), NAMES },
	{ "match", offsetof(Request, matches), MATCHES },
	{ "match-any", offsetof(Request, alternatives), MATCHES, .recent = true },
	{ "prefer", offsetof(Request, preferences), PREFERENCES },
	{ "tenant", offsetof(Request, as_tenant), NAME },
	{ "for-user", offsetof(Request, for_user), NAME },
	{ "for-groups", offsetof(Request, for_groups), NAMES },
};

#define TEXT(request, term) G_STRUCT_MEMBER(char *, request, (term).offset)
#define LIST(request, term) G_STRUCT_MEMBER(GPtrArray *, request, (term).offset)

static json_t *memory_to_json(const GArray *memory)
{
	json_t *sizes = memory->len ? json_array() : json_null();

	for (unsigned i = 0; i < memory->len; i++) {
		const gint64 size = g_array_index(memory, gint64, i);

		json_array_append_new(sizes,
				      size == MEMORY_ANY ? json_string("any") : json_integer(size));
	}
	return sizes;
}

static json_t *term_to_json(const Request *request, const struct term *term)
{
	if (term->kind == NAME)
		return json_text(TEXT(request, *term));
	const GPtrArray *list = LIST(request, *term);

	return term->recent && list->len == 0 ? json_null() : json_texts(list);
}

/* A term that is not used is null, which a daemon from before that term lets pass. */
json_t *request_to_json(const Request *request)
{
	json_t *json = json_object();

	json_object_set_new(json, "gpus",
			    request->count == REQUEST_ALL ? json_string("all")
							  : json_integer(request->count));
	json_object_set_new(json, "time-ms",
			    request->time ? json_integer(request->time / MILLISECOND)
					  : json_null());
	json_object_set_new(json, "numbered", json_boolean(request->numbered));
	json_object_set_new(json, "command", json_text(request->command));
	json_object_set_new(json, "shared", request->shared ? json_true() : json_null());
	json_object_set_new(json, "memory-bytes", memory_to_json(request->memory));
	json_object_set(json, "memory-by-gpu", request->memory_by_gpu ?: json_null());
	json_object_set_new(json, "by-launcher", request->by_launcher ? json_true() : json_null());
	json_object_set_new(json, "compute-percent",
			    json_known(request->compute ?: (gint64)UNKNOWN));
	for (size_t i = 0; i < G_N_ELEMENTS(terms); i++)
		json_object_set_new(json, terms[i].key, term_to_json(request, &terms[i]));
	return json;
}

Pattern *request_parse_preference(const char *text, int *weight, GError **error)
{
	enum { USUAL = 50, MOST = 100 };
	const char *colon = strrchr(text, ':');
	g_autofree char *tail = g_strstrip(g_strdup(colon ? colon + 1 : ""));
	gint64 number = USUAL;
	const bool weighted =
		colon && g_ascii_string_to_signed(tail, 10, G_MININT64, G_MAXINT64, &number, NULL);
	g_autofree char *pattern =
		g_strndup(text, weighted ? (size_t)(colon - text) : strlen(text));

	if (number < -MOST || number > MOST) {
		fail(error, ERROR_INVALID, "a preference's weight is -%d to %d, not %s", MOST, MOST,
		     tail);
		return NULL;
	}
	*weight = (int)number;
	return pattern_parse(pattern, error);
}

static bool check_text(const struct term *term, const char *text, GError **error)
{
	g_autoptr(Pattern) pattern = NULL;
	int weight = 0;

	if (!text)
		return fail(error, ERROR_INVALID, "'%s' takes strings", term->key);
	if (term->kind == MATCHES)
		return (pattern = pattern_parse(text, error));
	if (term->kind == PREFERENCES)
		return (pattern = request_parse_preference(text, &weight, error));
	return (*text && strlen(text) <= REQUEST_MAX_NAME) ||
	       fail(error, ERROR_INVALID, "a name in '%s' has 1 to %d bytes", term->key,
		    REQUEST_MAX_NAME);
}

static bool read_texts(Request *request, const struct term *term, json_t *value, GError **error)
{
	if (term->kind == NAME) {
		TEXT(request, *term) = g_strdup(json_string_value(value));
		return check_text(term, json_string_value(value), error);
	}
	if (!json_is_array(value) || json_array_size(value) > REQUEST_MAX_ITEMS)
		return fail(error, ERROR_INVALID, "'%s' is a list of at most %d", term->key,
			    REQUEST_MAX_ITEMS);
	json_each(item, value) {
		if (!check_text(term, json_string_value(item), error))
			return false;
		g_ptr_array_add(LIST(request, *term), g_strdup(json_string_value(item)));
	}
	return true;
}

static bool is_within(const json_t *value, gint64 most)
{
	return json_integer_value(value) >= 1 && json_integer_value(value) <= most;
}

static bool read_memory(Request *request, json_t *value, GError **error)
{
	g_autoptr(json_t) sizes =
		json_is_array(value) ? json_incref(value) : json_pack("[O]", value);

	if (json_array_size(sizes) > REQUEST_MAX_ITEMS)
		return fail(error, ERROR_INVALID, "a request has at most %d sizes",
			    REQUEST_MAX_ITEMS);
	json_each(item, sizes) {
		const gint64 size = text_same(json_string_value(item), "any")
					    ? MEMORY_ANY
					    : json_integer_value(item);

		if (size < MEBIBYTE)
			return fail(error, ERROR_INVALID,
				    "a share's memory is 1 MiB or more, or \"any\"");
		g_array_append_val(request->memory, size);
	}
	return true;
}

static bool read_memory_by_gpu(Request *request, json_t *sizes, GError **error)
{
	bool valid = json_is_object(sizes) && json_object_size(sizes) <= REQUEST_MAX_ITEMS;
	const char *id;
	json_t *size;

	json_object_foreach(sizes, id, size)
		valid &= json_integer_value(size) >= MEBIBYTE;
	request->memory_by_gpu = json_incref(sizes);
	return valid ||
	       fail(error, ERROR_INVALID, "'memory-by-gpu' gives at most %d ids 1 MiB or more each",
		    REQUEST_MAX_ITEMS);
}

static bool read_flag(const char *key, const json_t *value, bool *flag, GError **error)
{
	*flag = json_is_true(value);
	return json_is_boolean(value) ||
	       fail(error, ERROR_INVALID, "'%s' must be true or false", key);
}

static bool read_term(Request *request, const char *key, json_t *value, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(terms); i++)
		if (g_str_equal(key, terms[i].key))
			return read_texts(request, &terms[i], value, error);
	if (g_str_equal(key, "gpus")) {
		if (g_strcmp0(json_string_value(value), "all") == 0)
			request->count = REQUEST_ALL;
		else if (is_within(value, REQUEST_MAX_GPUS))
			request->count = json_integer_value(value);
		else
			return fail(error, ERROR_INVALID, "'gpus' must be 1 to %d, or \"all\"",
				    REQUEST_MAX_GPUS);
	} else if (g_str_equal(key, "time-ms")) {
		if (!is_within(value, DURATION_MAX / MILLISECOND))
			return fail(error, ERROR_INVALID,
				    "'time-ms' must be 1 to %" G_GINT64_FORMAT,
				    DURATION_MAX / MILLISECOND);
		request->time = json_integer_value(value) * MILLISECOND;
	} else if (g_str_equal(key, "numbered")) {
		return read_flag(key, value, &request->numbered, error);
	} else if (g_str_equal(key, "shared")) {
		return read_flag(key, value, &request->shared, error);
	} else if (g_str_equal(key, "memory-bytes")) {
		return read_memory(request, value, error);
	} else if (g_str_equal(key, "memory-by-gpu")) {
		return read_memory_by_gpu(request, value, error);
	} else if (g_str_equal(key, "by-launcher")) {
		return read_flag(key, value, &request->by_launcher, error);
	} else if (g_str_equal(key, "compute-percent")) {
		if (!is_within(value, 100))
			return fail(error, ERROR_INVALID, "'compute-percent' must be 1 to 100");
		request->compute = json_integer_value(value);
	} else if (g_str_equal(key, "command")) {
		if (!json_is_string(value))
			return fail(error, ERROR_INVALID, "'command' must be a string");
		request->command = text_shorten(json_string_value(value), REQUEST_MAX_COMMAND);
	} else {
		return fail(error, ERROR_INVALID, "unknown key '%s' in the request", key);
	}
	return true;
}

Request *request_from_json(json_t *json, GError **error)
{
	g_autoptr(Request) request = request_new();
	const char *key;
	json_t *value;

	if (!json_is_object(json)) {
		fail(error, ERROR_INVALID, "the request must be an object");
		return NULL;
	}
	json_object_foreach(json, key, value)
		if (!json_is_null(value) && !read_term(request, key, value, error))
			return NULL;
	request->shared |=
		request->memory->len > 0 || request->compute > 0 || request->memory_by_gpu;
	if (request->memory->len > 1 && request->memory->len != request->count) {
		fail(error, ERROR_INVALID, "there are %u sizes, so the request must be for %u GPUs",
		     request->memory->len, request->memory->len);
		return NULL;
	}
	return g_steal_pointer(&request);
}

bool request_check(const Request *request, GError **error)
{
	g_autoptr(json_t) json = request_to_json(request);
	g_autoptr(Request) checked = request_from_json(json, error);

	return checked;
}

bool request_add_sizes(Request *request, const char *text, GError **error)
{
	g_auto(GStrv) items = g_strsplit(*text ? text : " ", ",", -1);

	for (char **item = items; *item; item++) {
		gint64 size = MEMORY_ANY;

		if (g_ascii_strcasecmp(g_strstrip(*item), "any") != 0 &&
		    !size_parse(*item, &size, error))
			return false;
		g_array_append_val(request->memory, size);
	}
	request->shared = true;
	return true;
}

bool request_set_compute(Request *request, const char *text, GError **error)
{
	g_autofree char *percent = g_strndup(text, strlen(text) - g_str_has_suffix(text, "%"));
	guint64 compute = 0;

	if (!g_ascii_string_to_unsigned(g_strchomp(percent), 10, 1, 100, &compute, NULL))
		return fail(error, ERROR_INVALID, "takes a whole percentage, 1 to 100, not '%s'",
			    text);
	request->compute = compute;
	request->shared = true;
	return true;
}
