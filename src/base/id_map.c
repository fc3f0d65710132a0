#include "base/id_map.h"

json_t *id_map_parse(const char *text)
{
	json_t *mappings = json_array();

	for (char *at = (char *)text;;) {
		const json_int_t inside = g_ascii_strtoll(at, &at, 10);
		const json_int_t outside = g_ascii_strtoll(at, &at, 10);
		const json_int_t size = g_ascii_strtoll(at, &at, 10);

		if (size == 0)
			return mappings;
		json_array_append_new(mappings, json_pack("{s:I, s:I, s:I}", "containerID", inside,
							  "hostID", outside, "size", size));
	}
}

/* Engines leave a 0 out, and the kernel's ids have 32 bits. */
static gint64 read_field(const json_t *mapping, const char *key)
{
	const gint64 number = json_get_number(mapping, key);

	return CLAMP(number, 0, G_MAXUINT32);
}

/* Its place in the range that starts at `key`, or a negative number. */
static gint64 find_offset(const json_t *mapping, const char *key, gint64 id)
{
	const gint64 offset = id - read_field(mapping, key);

	return offset < read_field(mapping, "size") ? offset : -1;
}

gint64 id_map_outward(json_t *mappings, gint64 inside)
{
	json_each(mapping, mappings)
		if (find_offset(mapping, "containerID", inside) >= 0)
			return read_field(mapping, "hostID") +
			       find_offset(mapping, "containerID", inside);
	return inside;
}

bool id_map_has(json_t *mappings, gint64 outside)
{
	json_each(mapping, mappings)
		if (find_offset(mapping, "hostID", outside) >= 0)
			return true;
	return false;
}
