#include "core/request.h"

#include "base/text.h"
#include "base/units.h"

static const char *const holders[] = { [HOLDER_PROCESS] = "process", [HOLDER_TIMED] = "timed" };

const char *holder_name(Holder holder)
{
	return holders[holder];
}

bool holder_from_name(const char *name, Holder *holder)
{
	for (*holder = 0; *holder < G_N_ELEMENTS(holders); (*holder)++)
		if (g_strcmp0(holders[*holder], name) == 0)
			return true;
	return false;
}

Request *request_new(void)
{
	Request *request = g_new0(Request, 1);

	request->count = 1;
	return request;
}

void request_free(Request *request)
{
	g_free(request->command);
	g_free(request->user);
	g_free(request->token);
	g_free(request);
}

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
	return json;
}

static bool is_within(const json_t *value, gint64 most)
{
	return json_integer_value(value) >= 1 && json_integer_value(value) <= most;
}

static bool read_term(Request *request, const char *key, const json_t *value, GError **error)
{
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
		if (!json_is_boolean(value))
			return fail(error, ERROR_INVALID, "'numbered' must be true or false");
		request->numbered = json_is_true(value);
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
	return g_steal_pointer(&request);
}

json_t *request_show(const Request *request, uid_t viewer)
{
	const char *command = request->command;
	json_t *json = request_to_json(request);

	if (command && !request_belongs_to(request, viewer))
		json_object_set_new(json, "command", json_stringn(command, strcspn(command, " ")));
	return json;
}

bool request_belongs_to(const Request *request, uid_t uid)
{
	return uid == 0 || uid == request->uid;
}

char *request_describe(const Request *request)
{
	if (request->count == REQUEST_ALL)
		return g_strdup("all GPUs");
	return g_strdup_printf("%u GPU%s", request->count, plural(request->count));
}

guint request_hash(const void *request)
{
	return g_str_hash(((const Request *)request)->token);
}

gboolean request_equal(const void *a, const void *b)
{
	const Request *left = a, *right = b;

	return left->uid == right->uid && g_str_equal(left->token, right->token);
}
