#include "base/json.h"

#include "base/array.h"
#include "base/units.h"

void json_init(void)
{
	json_set_alloc_funcs(g_malloc, g_free);
}

json_t *json_text(const char *text)
{
	if (!text)
		return json_null();
	json_t *json = json_string(text);
	g_autofree char *mended = json ? NULL : g_utf8_make_valid(text, -1);

	return json ?: json_string(mended);
}

json_t *json_text_take(char *text)
{
	g_autofree char *taken = text;

	return json_text(taken);
}

json_t *json_known(gint64 number)
{
	return number < 0 ? json_null() : json_integer(number);
}

json_t *json_texts(const GPtrArray *texts)
{
	json_t *array = json_array();

	array_foreach(const char, text, texts)
		json_array_append_new(array, json_text(text));
	return array;
}

const char *json_get_text(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

gint64 json_get_number(const json_t *object, const char *key)
{
	const json_t *member = json_object_get(object, key);

	return json_is_integer(member) ? json_integer_value(member) : UNKNOWN;
}

bool json_get_flag(const json_t *object, const char *key)
{
	return json_is_true(json_object_get(object, key));
}

bool json_read(json_t *value, GError **error, const char *format, ...)
{
	json_error_t complaint;
	va_list arguments;

	va_start(arguments, format);
	int result = json_vunpack_ex(value, &complaint, 0, format, arguments);
	va_end(arguments);
	return result == 0 || fail(error, ERROR_INVALID, "%s", complaint.text);
}

static int append(const char *text, size_t size, void *buffer)
{
	g_string_append_len(buffer, text, (gssize)size);
	return 0;
}

void json_append_line(GString *buffer, const json_t *value)
{
	json_dump_callback(value, append, buffer, JSON_COMPACT);
	g_string_append_c(buffer, '\n');
}

bool json_take_line(GString *buffer, json_t **value, GError **error)
{
	const char *end = memchr(buffer->str, '\n', buffer->len);
	json_error_t complaint;

	*value = NULL;
	if (!end)
		return true;
	*value = json_loadb(buffer->str, end - buffer->str, JSON_REJECT_DUPLICATES, &complaint);
	g_string_erase(buffer, 0, end - buffer->str + 1);
	return *value || fail(error, ERROR_INVALID, "malformed JSON: %s", complaint.text);
}

GPtrArray *json_get_texts(const json_t *object, const char *key)
{
	GPtrArray *texts = g_ptr_array_new_with_free_func(g_free);

	json_each(item, json_object_get(object, key))
		if (json_is_string(item))
			g_ptr_array_add(texts, g_strdup(json_string_value(item)));
	return texts;
}

json_t *json_index_by_id(const json_t *object, const char *key)
{
	json_t *index = json_object();

	json_each(item, json_object_get(object, key))
		json_object_set(index, json_get_text(item, "id"), item);
	return index;
}

json_t *json_make_list(json_t *object, const char *key)
{
	if (!json_is_array(json_object_get(object, key)))
		json_object_set_new(object, key, json_array());
	return json_object_get(object, key);
}

void json_append_to(json_t *object, const char *key, json_t *item)
{
	json_array_append_new(json_make_list(object, key), item);
}

bool json_has_text(json_t *list, const char *text)
{
	json_each(item, list)
		if (text && g_strcmp0(json_string_value(item), text) == 0)
			return true;
	return false;
}
