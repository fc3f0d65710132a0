#include "host/discovery/pci_ids.h"

/* The file is a megabyte, and a host has few kinds of card: each is looked up once. */
static GMutex lock;
static GHashTable *names;

static GMappedFile *map_file(const Scan *scan)
{
	static const char *const places[] = { "/usr/share/misc/pci.ids",
					      "/usr/share/hwdata/pci.ids" };
	GMappedFile *file = NULL;

	for (size_t i = 0; !file && i < 2 * G_N_ELEMENTS(places); i++) {
		const char *place = places[i % G_N_ELEMENTS(places)];
		g_autofree char *below_root = host_path(scan->host, place);

		file = g_mapped_file_new(i < G_N_ELEMENTS(places) ? below_root : place, FALSE,
					 NULL);
	}
	return file;
}

/* A vendor's line is "1002  Name", and below it each of its models' is "\t73bf  Name". */
static char *search(const char *at, const char *end, const char *vendor, const char *model)
{
	bool within = false;

	for (const char *next; at < end; at = next + 1) {
		next = memchr(at, '\n', end - at) ?: end;
		if (next == at || *at == '#')
			continue;
		if (*at != '\t')
			within = next - at > 4 && memcmp(at, vendor, 4) == 0;
		if (within && !model)
			return g_strstrip(g_strndup(at + 4, next - at - 4));
		if (within && next - at > 5 && *at == '\t' && memcmp(at + 1, model, 4) == 0)
			return g_strstrip(g_strndup(at + 5, next - at - 5));
	}
	return NULL;
}

static char *look_up(const Scan *scan, gint64 vendor_id, const char *model)
{
	g_autofree char *vendor = g_strdup_printf("%04x", (unsigned)vendor_id);
	g_autofree char *key = g_strjoin(":", vendor, model, NULL);
	gpointer name = NULL;

	g_mutex_lock(&lock);
	if (!names)
		names = g_hash_table_new(g_str_hash, g_str_equal);
	if (!g_hash_table_lookup_extended(names, key, NULL, &name)) {
		g_autoptr(GMappedFile) file = map_file(scan);
		const char *text = file ? g_mapped_file_get_contents(file) : NULL;

		name = text ? search(text, text + g_mapped_file_get_length(file), vendor, model)
			    : NULL;
		if (name)
			scan_record(scan, "pci-names", key, json_text(name));
		g_hash_table_insert(names, g_steal_pointer(&key), name);
	}
	g_mutex_unlock(&lock);
	return g_strdup(name);
}

char *pci_ids_vendor(const Scan *scan, gint64 vendor)
{
	return vendor < 0 ? NULL : look_up(scan, vendor, NULL);
}

char *pci_ids_model(const Scan *scan, gint64 vendor, gint64 model_id)
{
	g_autofree char *model = g_strdup_printf("%04x", (unsigned)model_id);

	return vendor < 0 || model_id < 0 ? NULL : look_up(scan, vendor, model);
}
