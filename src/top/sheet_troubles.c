/* What needs somebody's attention, the gravest first. */
#include "base/moment.h"
#include "top/sheet.h"

#define RECENT G_TIME_SPAN_HOUR

/* With no text, there is no trouble. */
static void add(GPtrArray *rows, json_t *subject, Style style, const char *kind, const char *where,
		const char *text)
{
	g_autoptr(json_t) details = json_pack("{s:o}", kind, json_text(text));

	if (!text)
		return;
	Row *row = rows_add(rows, details, "%s %s %s %d", kind, where, subject ? "" : text,
			    (int)json_get_number(subject, "pid"));

	json_object_update(details, subject);
	row_text(row, style, kind);
	row_text(row, STRONG, where);
	row_text(row, PLAIN, text);
}

static char *name_gpu(const json_t *gpu)
{
	return gpu ? g_strdup_printf("GPU %d", (int)json_get_number(gpu, "index"))
		   : g_strdup("GPU");
}

static void add_stray(GPtrArray *rows, const Scene *scene, json_t *stray)
{
	g_autofree char *where = name_gpu(scene_gpu(scene, json_get_text(stray, "gpu")));
	g_autoptr(GString) text = g_string_new(NULL);
	const gint64 memory = json_get_number(stray, "memory-bytes");
	g_autofree char *size = memory == UNKNOWN ? g_strdup("it") : size_format(memory);
	const char *remedy = json_get_text(stray, "remedy");

	g_string_printf(text, "pid %d of %s (%s) uses %s without a lease",
			(int)json_get_number(stray, "pid"), json_get_text(stray, "user") ?: "?",
			json_get_text(stray, "command") ?: "?", size);
	if (remedy)
		g_string_append_printf(text, "; %s", remedy);
	add(rows, stray, CAUTION, "stray", where, text->str);
}

static void add_faults(GPtrArray *rows, const Scene *scene)
{
	const json_t *fence = json_object_get(scene->status, "fence");

	json_each(gpu, json_object_get(scene->status, "gpus")) {
		g_autofree char *where = name_gpu(gpu);

		add(rows, gpu, BAD, "failed", where, json_get_text(gpu, "health-reason"));
	}
	if (json_get_flag(fence, "enabled"))
		add(rows, NULL, json_get_flag(fence, "up") ? CAUTION : BAD, "fence", "host",
		    json_get_text(fence, "reason"));
}

static void add_notes(GPtrArray *rows, json_t *leases, const char *kind)
{
	json_each(lease, leases) {
		g_autofree char *where = g_strconcat("lease ", json_get_text(lease, "id"), NULL);

		if (moment_age(json_get_text(lease, "at")) < RECENT)
			add(rows, lease, CAUTION, kind, where, json_get_text(lease, "note"));
	}
}

static void fill(GPtrArray *rows, const Scene *scene)
{
	const json_t *status = scene->status;

	add_faults(rows, scene);
	json_each(stray, json_object_get(status, "strays"))
		add_stray(rows, scene, stray);
	add_notes(rows, json_object_get(status, "leases"), "note");
	add_notes(rows, json_object_get(status, "ended"), "ended");
	json_each(gpu, json_object_get(status, "gpus")) {
		g_autofree char *where = name_gpu(gpu);

		if (json_get_flag(gpu, "drained"))
			add(rows, gpu, CAUTION, "drained", where,
			    json_get_text(gpu, "drain-reason") ?: "until 'gpuward resume'");
		add(rows, gpu, CAUTION, "unshared", where,
		    json_get_text(json_object_get(gpu, "sharing"), "reason"));
	}
	add(rows, NULL, CAUTION, "unconfined", "host", json_get_text(status, "unconfined-reason"));
	json_each(warning, json_object_get(status, "warnings"))
		add(rows, NULL, CAUTION, "warning", "host", json_string_value(warning));
}

const Sheet troubles_sheet = {
	"Attention",
	NULL,
	fill,
	{
		{ "", COLUMN_TEXT, 5, 10 },
		{ "", COLUMN_TEXT, 5, 16 },
		{ "", COLUMN_PROSE, 16, ANY_WIDTH },
	},
};
