/* The leases, each with its processes below it, and the requests that wait for one. */
#include <unistd.h>

#include "base/moment.h"
#include "base/text.h"
#include "top/sheet.h"

#define NOTABLY_IDLE (10 * SECOND)
#define ENDING_SOON (10 * G_TIME_SPAN_MINUTE)

/* A sum of what is known. It is UNKNOWN until something is. */
static void add_known(gint64 *sum, gint64 amount)
{
	if (amount != UNKNOWN)
		*sum = MAX(*sum, 0) + amount;
}

/* A list of numbers, with runs as ranges: "0-3,6". */
static char *format_indexes(const json_t *indexes)
{
	GString *text = g_string_new(NULL);

	for (size_t first = 0, last = 0; first < json_array_size(indexes); first = ++last) {
		const int start = (int)json_integer_value(json_array_get(indexes, first));

		while (json_integer_value(json_array_get(indexes, last + 1)) ==
		       start + (json_int_t)(last + 1 - first))
			last++;
		text_append_item(text, ",", "%d", start);
		if (last > first)
			g_string_append_printf(text, "-%d", start + (int)(last - first));
	}
	return g_string_free(text, text->len == 0);
}

static void add_gpus(Row *row, Style style, const json_t *indexes)
{
	row_take(row, style, format_indexes(indexes))->rank = (double)json_array_size(indexes);
}

static void add_user(Row *row, const json_t *request)
{
	row_text(row, json_get_number(request, "uid") == geteuid() ? TITLE : PLAIN,
		 json_get_text(request, "user"));
	row_add_words(row, json_get_text(request, "tenant"));
}

/* Each process once, with its memory on all of the lease's "gpus". */
static json_t *gather_processes(const Scene *scene, const json_t *lease)
{
	json_t *by_pid = json_object();

	json_each(part, json_object_get(lease, "gpus")) {
		const json_t *gpu = scene_gpu(scene, json_get_text(part, "id"));

		json_each(process, json_object_get(gpu, "processes")) {
			g_autofree char *pid =
				g_strdup_printf("%d", (int)json_get_number(process, "pid"));
			json_t *sum = json_object_get(by_pid, pid);
			gint64 memory = json_get_number(sum, "memory-bytes");

			if (!text_same(json_get_text(process, "lease"), json_get_text(lease, "id")))
				continue;
			if (!sum) {
				json_object_set_new(by_pid, pid, sum = json_copy(process));
				json_object_set_new(sum, "gpus", json_array());
			}
			add_known(&memory, json_get_number(process, "memory-bytes"));
			json_object_set_new(sum, "memory-bytes", json_known(memory));
			json_array_append(json_object_get(sum, "gpus"),
					  json_object_get(gpu, "index"));
		}
	}
	return by_pid;
}

static void add_processes(Row *parent, const Scene *scene)
{
	g_autoptr(json_t) processes = gather_processes(scene, parent->lease);
	const char *pid;
	json_t *process;

	json_object_foreach(processes, pid, process) {
		Row *row = rows_add(parent->children, process, "%s/%s", parent->key, pid);

		row->lease = parent->lease;
		row_text(row, FAINT, "└");
		row_print(row, FAINT, "pid %s", pid);
		add_gpus(row, FAINT, json_object_get(process, "gpus"));
		row_text(row, FAINT, "");
		row_memory(row, json_get_number(process, "memory-bytes"), UNKNOWN);
		row->cells[row->filled - 1].style = FAINT;
		row_text(row, FAINT, "");
		row_text(row, FAINT, "");
		row_text(row, FAINT, json_get_text(process, "command"));
	}
}

/* A driver tells the load of a whole GPU only, so a share has none. */
static void add_use(Row *row, const Scene *scene, const json_t *lease)
{
	g_autoptr(json_t) indexes = json_array();
	gint64 load = UNKNOWN, loads = 0, used = UNKNOWN, size = UNKNOWN;
	const gint64 idle = json_get_number(lease, "idle-ms") * MILLISECOND;

	json_each(part, json_object_get(lease, "gpus")) {
		const json_t *gpu = scene_gpu(scene, json_get_text(part, "id"));
		const gint64 busy =
			json_get_number(json_object_get(gpu, "readings"), "busy-percent");
		const gint64 cap = json_get_number(part, "memory-bytes");

		json_array_append(indexes, json_object_get(gpu, "index"));
		add_known(&used, json_get_number(part, "memory-used-bytes"));
		add_known(&size, cap == UNKNOWN ? json_get_number(gpu, "memory-bytes") : cap);
		if (busy != UNKNOWN && !json_get_flag(part, "shared")) {
			add_known(&load, busy);
			loads++;
		}
	}
	g_autofree char *idle_time = duration_format(idle);

	add_gpus(row, PLAIN, indexes);
	if (idle >= NOTABLY_IDLE)
		row_print(row, CAUTION, "idle %s", idle_time)->rank = 0;
	else if (json_get_text(lease, "sharing"))
		row_text(row, FAINT, "shared");
	else
		row_load(row, loads ? load / loads : UNKNOWN);
	row_memory(row, used, size);
}

static void add_time_left(Row *row, const json_t *lease)
{
	const gint64 left = moment_time_left(json_get_text(lease, "expires"));

	if (json_get_text(lease, "ending"))
		row_text(row, CAUTION, "ending")->rank = 0;
	else
		row_duration(row, left < ENDING_SOON ? CAUTION : PLAIN, left);
}

/* Its command; or, where it has none, what holds it. */
static void add_purpose(Row *row, const json_t *lease)
{
	const char *command = json_get_text(json_object_get(lease, "request"), "command");
	const char *job = json_get_text(json_object_get(lease, "task"), "job");

	if (command)
		row_text(row, PLAIN, command);
	else
		row_print(row, FAINT, "(%s%s%s)", json_get_text(lease, "holder"),
			  job ? " job " : "", job ?: "");
}

static void fill_leases(GPtrArray *rows, const Scene *scene)
{
	json_each(lease, json_object_get(scene->status, "leases")) {
		const char *id = json_get_text(lease, "id");
		Row *row = rows_add(rows, lease, "%s", id);

		row->lease = lease;
		row_text(row, STRONG, id)->rank = (double)text_to_number(id);
		add_user(row, lease);
		add_use(row, scene, lease);
		row_duration(row, PLAIN, moment_age(json_get_text(lease, "since")));
		add_time_left(row, lease);
		add_purpose(row, lease);
		add_processes(row, scene);
	}
}

const Sheet leases_sheet = {
	"Leases",
	"None. 'gpuward run -- COMMAND' takes one.",
	fill_leases,
	{
		{ "LEASE", COLUMN_ORDINAL, 5, 20 },
		{ "USER", COLUMN_TEXT, 8, 20 },
		{ "GPUS", COLUMN_AMOUNT, 4, 16 },
		{ "LOAD", COLUMN_BAR, 11, 15, 2 },
		{ "MEMORY", COLUMN_BAR, 12, 19, 3 },
		{ "AGE", COLUMN_AMOUNT, 6, 8, 5 },
		{ "LEFT", COLUMN_AMOUNT, 6, 8, 4 },
		{ "COMMAND", COLUMN_TEXT, 12, ANY_WIDTH, 1 },
	},
};

/* A place changes, and nothing else is a waiter's own, so a key is all that stays the same. */
static void fill_queue(GPtrArray *rows, const Scene *scene)
{
	json_each(waiter, json_object_get(scene->status, "waiting")) {
		const json_t *request = json_object_get(waiter, "request");
		const char *since = json_get_text(waiter, "since");
		const char *command = json_get_text(request, "command");
		const gint64 count = json_get_number(request, "gpus");
		Row *row = rows_add(rows, waiter, "%s %s %s", since, json_get_text(waiter, "user"),
				    command ?: "");

		row_number(row, STRONG, json_get_number(waiter, "place"), "");
		add_user(row, waiter);
		if (count == UNKNOWN)
			row_text(row, PLAIN, "all")->rank = G_MAXDOUBLE;
		else
			row_number(row, PLAIN, count, "");
		row_duration(row, PLAIN, moment_age(since));
		row_text(row, PLAIN, json_get_text(waiter, "reason"));
		row_add_words(row, command);
	}
}

const Sheet queue_sheet = {
	"Queue",
	NULL,
	fill_queue,
	{
		{ "PLACE", COLUMN_ORDINAL, 5, 6 },
		{ "USER", COLUMN_TEXT, 8, 20 },
		{ "GPUS", COLUMN_AMOUNT, 4, 4, 1 },
		{ "WAITED", COLUMN_AMOUNT, 6, 8, 2 },
		{ "REASON", COLUMN_PROSE, 14, ANY_WIDTH },
	},
};
