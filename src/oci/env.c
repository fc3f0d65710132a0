#include "oci/env.h"

static bool is_named(const json_t *entry, const char *name)
{
	const size_t length = strcspn(name, "=");
	const char *text = json_string_value(entry) ?: "";

	return strncmp(text, name, length) == 0 && text[length] == '=';
}

const char *env_find(json_t *env, const char *name)
{
	json_each(entry, env)
		if (is_named(entry, name))
			return json_string_value(entry);
	return NULL;
}

void env_remove(json_t *env, const char *name)
{
	for (size_t i = json_array_size(env); i-- > 0;)
		if (is_named(json_array_get(env, i), name))
			json_array_remove(env, i);
}
