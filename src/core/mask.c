#include "core/mask.h"

#include "base/text.h"

/* Anything shorter, such as "0" or "N/A", identifies nothing and turns up everywhere. */
enum { SHORTEST_SECRET = 6 };

#define UUID "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"

/* Each secret has a number, from which its stand-in is made. */
static unsigned number_of(GHashTable *numbers, const char *secret)
{
	if (!g_hash_table_contains(numbers, secret))
		g_hash_table_insert(numbers, g_strdup(secret),
				    GUINT_TO_POINTER(g_hash_table_size(numbers) + 1));
	return GPOINTER_TO_UINT(g_hash_table_lookup(numbers, secret));
}

typedef struct {
	GHashTable *numbers;	  /* secret to number */
	GHashTable *replacements; /* text to text */
	GRegex *uuid;
} Mask;

static void add_serial(const Mask *mask, const char *serial)
{
	if (serial && strlen(serial) >= SHORTEST_SECRET && serial[strspn(serial, "0")])
		g_hash_table_insert(mask->replacements, g_strdup(serial),
				    g_strdup_printf("masked-%u", number_of(mask->numbers, serial)));
}

/* sysfs writes these in hexadecimal, and KFD in decimal. */
static void add_amd_id(const Mask *mask, const char *text, unsigned base)
{
	const guint64 id = g_ascii_strtoull(text ?: "0", NULL, base);
	g_autofree char *decimal = g_strdup_printf("%" G_GUINT64_FORMAT, id);

	if (strlen(decimal) < SHORTEST_SECRET)
		return;
	const unsigned number = number_of(mask->numbers, decimal);

	g_hash_table_insert(mask->replacements, g_steal_pointer(&decimal),
			    g_strdup_printf("%u", number));
	g_hash_table_insert(mask->replacements, g_strdup_printf("%016" G_GINT64_MODIFIER "x", id),
			    g_strdup_printf("%016x", number));
}

static void collect(const Mask *mask, json_t *capture)
{
	const char *key;
	json_t *value;

	json_object_foreach(json_object_get(capture, "files"), key, value) {
		const char *text = json_string_value(value);
		g_autofree char *unique = text_after_prefix(text, "unique_id ");
		g_autofree char *hive = text_after_prefix(text, "hive_id ");

		add_amd_id(mask, unique, 10);
		add_amd_id(mask, hive, 10);
		if (g_str_has_suffix(key, "/unique_id"))
			add_amd_id(mask, text, 16);
		if (g_str_has_suffix(key, "/serial_number"))
			add_serial(mask, text);
	}
	json_object_foreach(json_object_get(capture, "nvml"), key, value)
		if (g_str_has_suffix(key, " Serial"))
			add_serial(mask, json_string_value(json_array_get(value, 0)));
}

static gboolean replace_uuid(const GMatchInfo *match, GString *result, void *numbers)
{
	g_autofree char *uuid = g_match_info_fetch(match, 0);

	g_string_append_printf(result, "%08x-0000-0000-0000-000000000000",
			       number_of(numbers, uuid));
	return FALSE;
}

static void mask_text(const Mask *mask, json_t *string)
{
	g_autofree char *without_uuids = g_regex_replace_eval(
		mask->uuid, json_string_value(string), -1, 0, 0, replace_uuid, mask->numbers, NULL);
	g_autoptr(GString) text = g_string_new(without_uuids);
	gpointer secret, replacement;
	GHashTableIter each;

	g_hash_table_iter_init(&each, mask->replacements);
	while (g_hash_table_iter_next(&each, &secret, &replacement))
		g_string_replace(text, secret, replacement, 0);
	json_string_set(string, text->str);
}

static void mask_value(const Mask *mask, json_t *value)
{
	const char *key;
	json_t *member;

	if (json_is_string(value))
		mask_text(mask, value);
	json_each(item, value)
		mask_value(mask, item);
	json_object_foreach(value, key, member)
		mask_value(mask, member);
}

void mask_capture(json_t *capture)
{
	static const char *const sections[] = { "files", "nvml", "reading" };
	g_autoptr(GHashTable) numbers =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) replacements =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	g_autoptr(GRegex) uuid = g_regex_new(UUID, G_REGEX_CASELESS, 0, NULL);
	const Mask mask = { numbers, replacements, uuid };

	collect(&mask, capture);
	for (size_t i = 0; i < G_N_ELEMENTS(sections); i++)
		mask_value(&mask, json_object_get(capture, sections[i]));
}
