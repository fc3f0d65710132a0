/* A line for each GPU. */
#include "base/text.h"
#include "base/units.h"
#include "top/sheet.h"

enum { WARM_CELSIUS = 80, HOT_CELSIUS = 90 };

/* The part of a name that tells GPUs apart: that of a slice, or in brackets, or after the brand. */
static char *shorten_name(const char *name)
{
	static const char *const brands[] = { "NVIDIA ", "AMD ", "Instinct ", "GeForce " };
	const char *slice = strstr(name, "MIG "), *bracket = strchr(name, '[');

	if (bracket && g_str_has_suffix(bracket, "]"))
		return g_strndup(bracket + 1, strlen(bracket) - strlen("[]"));
	for (size_t i = 0; i < G_N_ELEMENTS(brands); i++)
		if (g_str_has_prefix(name, brands[i]))
			name += strlen(brands[i]);
	return g_strdup(slice ?: name);
}

static char *list_users(Row *row, const Scene *scene, const json_t *gpu)
{
	g_autoptr(GPtrArray) users = g_ptr_array_new();

	json_each(id, json_object_get(gpu, "leases")) {
		const json_t *lease = scene_lease(scene, json_string_value(id));
		const char *user = json_get_text(lease, "user");

		row_add_words(row, json_get_text(lease, "tenant"));
		if (user && !texts_have(users, user))
			g_ptr_array_add(users, (char *)user);
	}
	g_ptr_array_add(users, NULL);
	return g_strjoinv(",", (char **)users->pdata);
}

static void add_holder(Row *row, const Scene *scene, const json_t *gpu)
{
	g_autofree char *users = list_users(row, scene, gpu);
	const json_t *stray = scene_stray_on(scene, gpu);
	const GpuState state = scene_gpu_state(gpu);

	row_add_words(row, scene_state_name(state));
	row_add_words(row, users);
	row_add_words(row, json_get_text(stray, "user"));
	if (state == GPU_FAILED || state == GPU_DRAINED)
		row_print(row, state == GPU_FAILED ? BAD : CAUTION, "× %s",
			  scene_state_name(state));
	else if (stray)
		row_print(row, CAUTION, "! %s", state == GPU_LEASED ? users : "stray");
	else if (state == GPU_LEASED)
		row_print(row, PLAIN, "● %s", users);
	else if (state == GPU_DELEGATED)
		row_print(row, FAINT, "○ %s", json_get_text(gpu, "delegated-to"));
	else
		row_text(row, GOOD, "○ free");
}

static void add_readings(Row *row, const json_t *gpu)
{
	const json_t *readings = json_object_get(gpu, "readings");
	const gint64 celsius = json_get_number(readings, "celsius");
	const gint64 power = json_get_number(readings, "power-milliwatts");
	const gint64 size = json_get_number(gpu, "memory-bytes");

	row_load(row, json_get_number(readings, "busy-percent"));
	row_memory(row, json_get_number(readings, "memory-used-bytes"),
		   size == UNKNOWN ? json_get_number(readings, "memory-bytes") : size);
	row_number(row,
		   celsius >= HOT_CELSIUS    ? BAD
		   : celsius >= WARM_CELSIUS ? CAUTION
					     : PLAIN,
		   celsius, "C");
	row_number(row, PLAIN, power == UNKNOWN ? UNKNOWN : (power + 500) / 1000, "W");
}

static void fill(GPtrArray *rows, const Scene *scene)
{
	json_each(gpu, json_object_get(scene->status, "gpus")) {
		const char *id = json_get_text(gpu, "id"), *vendor = json_get_text(gpu, "vendor");
		const char *name = json_get_text(gpu, "name") ?: vendor;
		const json_t *leases = json_object_get(gpu, "leases");
		Row *row = rows_add(rows, gpu, "%s", id);

		row->gpu_id = id;
		if (json_array_size(leases) == 1)
			row->lease =
				scene_lease(scene, json_string_value(json_array_get(leases, 0)));
		row_number(row, STRONG, json_get_number(gpu, "index"), "");
		row_take(row, PLAIN, name ? shorten_name(name) : NULL);
		add_holder(row, scene, gpu);
		add_readings(row, gpu);
		row_text(row, LOAD, "")->trace = &history_of(scene->history, id)->load;
		row_add_words(row, name);
		row_add_words(row, vendor);
		json_each(label, json_object_get(gpu, "labels"))
			row_add_words(row, json_string_value(label));
	}
}

const Sheet gpus_sheet = {
	"GPUs",
	"This host has no GPU that you may use.",
	fill,
	{
		{ "GPU", COLUMN_ORDINAL, 3, 4 },
		{ "NAME", COLUMN_TEXT, 10, 24, 2 },
		{ "HOLDER", COLUMN_TEXT, 9, 20 },
		{ "LOAD", COLUMN_BAR, 10, 21 },
		{ "MEMORY", COLUMN_BAR, 13, 25, 1 },
		{ "TEMP", COLUMN_AMOUNT, 4, 4, 4 },
		{ "POWER", COLUMN_AMOUNT, 5, 5, 5 },
		{ "HISTORY", COLUMN_TRACE, 8, TRACE_LENGTH, 3 },
	},
};
