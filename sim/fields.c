#include "fields.h"

#include "base/units.h"

static bool check_text(const Field *field, const char *text, GError **error)
{
	if (!text)
		return fail(error, ERROR_FAILED, "'%s' takes strings", field->key);
	if (field->shape && !g_regex_match_simple(field->shape, text, G_REGEX_DOLLAR_ENDONLY, 0))
		return fail(error, ERROR_FAILED, "'%s' must look like \"%s\", not \"%s\"",
			    field->key, field->example, text);
	if (field->choices && !g_strv_contains(field->choices, text)) {
		g_autofree char *choices = g_strjoinv(", ", (char **)field->choices);

		return fail(error, ERROR_FAILED, "'%s' must be one of %s", field->key, choices);
	}
	return true;
}

static bool check_list(const Field *field, json_t *list, GError **error)
{
	if (!json_is_array(list))
		return fail(error, ERROR_FAILED, "'%s' must be a list", field->key);
	json_each(item, list)
		if (field->kind == TEXTS && !check_text(field, json_string_value(item), error))
			return false;
	return true;
}

static bool read_field(const Field *field, json_t *value, void *member, GError **error)
{
	const gint64 number = json_is_integer(value) ? json_integer_value(value) : UNKNOWN;

	switch (field->kind) {
	case TEXT:
		*(const char **)member = json_string_value(value);
		return check_text(field, json_string_value(value), error);
	case NUMBER:
		*(gint64 *)member = number;
		return (number >= 0 && number <= field->most) ||
		       fail(error, ERROR_FAILED,
			    "'%s' must be a whole number, 0 to %" G_GINT64_FORMAT, field->key,
			    field->most);
	case FLAG:
		*(bool *)member = json_is_true(value);
		return json_is_boolean(value) ||
		       fail(error, ERROR_FAILED, "'%s' must be true or false", field->key);
	default:
		*(json_t **)member = value;
		return check_list(field, value, error);
	}
}

bool fields_read(const Field *fields, json_t *object, void *target, GError **error)
{
	const char *key;
	json_t *value;

	if (!json_is_object(object))
		return fail(error, ERROR_FAILED, "expected an object");
	for (const Field *field = fields; field->key; field++)
		if (field->kind == NUMBER)
			G_STRUCT_MEMBER(gint64, target, field->offset) = UNKNOWN;
	json_object_foreach(object, key, value) {
		const Field *field = fields;

		while (field->key && !g_str_equal(field->key, key))
			field++;
		if (!field->key)
			return fail(error, ERROR_FAILED, "unknown key '%s'", key);
		if (!json_is_null(value) &&
		    !read_field(field, value, G_STRUCT_MEMBER_P(target, field->offset), error))
			return false;
	}
	return true;
}
