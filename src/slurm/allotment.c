#include "slurm/allotment.h"

#include "base/array.h"
#include "base/exec.h"
#include "base/text.h"
#include "slurm/ranges.h"

#define SLURM_PATH \
	"/usr/local/bin:/usr/local/sbin:/usr/bin:/usr/sbin:/opt/slurm/bin:/opt/slurm/sbin"

char *slurm_find_program(const char *name)
{
	return exec_find(name, SLURM_PATH);
}

char *slurm_ask(const char *const *command, GError **error)
{
	g_auto(GStrv) words = g_strdupv((char **)command);
	g_autofree char *program = slurm_find_program(*command), *output = NULL, *complaint = NULL;
	int status = 0;

	text_set(words, program ?: *command);
	if (!g_spawn_sync(NULL, words, NULL, 0, NULL, NULL, &output, &complaint, &status, error))
		return NULL;
	if (status != 0)
		fail(error, ERROR_FAILED, "%s failed: %s", *command, g_strstrip(complaint));
	return status == 0 ? g_steal_pointer(&output) : NULL;
}

static char *find_field(const char *text, const char *key)
{
	const char *at = strstr(text, key);

	return at ? g_strndup(at + strlen(key), strcspn(at + strlen(key), " \n")) : NULL;
}

static GPtrArray *select_gpus(const GPtrArray *units)
{
	GPtrArray *chosen = g_ptr_array_new();

	array_foreach(GresUnit, unit, units)
		if (g_str_equal(unit->name, "gpu") && unit->files->len > 0)
			g_ptr_array_add(chosen, unit);
	return chosen;
}

static bool has_one_type(const GPtrArray *gpus)
{
	array_foreach(const GresUnit, unit, gpus)
		if (g_strcmp0(unit->type, ((GresUnit *)gpus->pdata[0])->type) != 0)
			return false;
	return true;
}

static int by_place_of_type(const void *left, const void *right, void *resources)
{
	g_autofree char *a = g_strconcat("gpu:", (*(GresUnit *const *)left)->type, ":", NULL);
	g_autofree char *b = g_strconcat("gpu:", (*(GresUnit *const *)right)->type, ":", NULL);
	const char *first = strstr(resources, a), *second = strstr(resources, b);

	return first && second ? (first > second) - (first < second) : 0;
}

/* Types are numbered in the order that slurm.conf has them in. The sort is stable. */
static bool order_types(GPtrArray *gpus, const char *node, GError **error)
{
	g_autofree char *shown =
		slurm_ask((const char *[]){ "scontrol", "show", "node", node, NULL }, error);
	g_autofree char *field = shown ? find_field(shown, " Gres=") : NULL,
			*resources = g_ascii_strdown(field ?: "", -1);

	g_ptr_array_sort_with_data(gpus, by_place_of_type, resources);
	return shown;
}

static bool add_gpu(json_t *allotment, const GPtrArray *units, gint64 index, GError **error)
{
	if (units->len == 0)
		return fail(
			error, ERROR_FAILED,
			"gres.conf names no GPU's files; 'gpuward export gres' writes one that does");
	if (index < 0 || index >= units->len)
		return fail(
			error, ERROR_FAILED,
			"gres.conf does not have the job's GPU %d; was it changed under slurmd?",
			(int)index);
	json_array_append_new(json_object_get(allotment, "gpus"),
			      json_texts(((GresUnit *)units->pdata[index])->files));
	return true;
}

static bool add_indexes(json_t *allotment, const GPtrArray *units, const char *list, GError **error)
{
	g_autofree char *bracketed = g_strconcat("[", list, "]", NULL);
	g_autoptr(GPtrArray) indexes = ranges_expand(bracketed) ?: g_ptr_array_new();

	array_foreach(const char, index, indexes)
		if (!add_gpu(allotment, units, text_to_number(index), error))
			return false;
	return true;
}

/* "0/8,2/8" has a job's part of each GPU. */
static bool add_fractions(json_t *allotment, const GPtrArray *units, const char *list,
			  GError **error)
{
	g_auto(GStrv) parts = g_strsplit(list, ",", -1);

	for (unsigned i = 0; parts[i]; i++)
		if (g_ascii_strtoll(parts[i], NULL, 10) > 0 && !add_gpu(allotment, units, i, error))
			return false;
	return true;
}

/* As in "gpu:a100:2(IDX:0,3),shard:2(0/8,2/8)". */
static bool add_resources(json_t *allotment, const GPtrArray *gpus, const char *text,
			  GError **error)
{
	g_autoptr(GRegex) item = g_regex_new(
		"(?:^|,)(gpu|shard|mps)(?::[^,(]*?){0,1}?(?::(\\d+))?\\((IDX:|CNT:)?([^)]*)\\)", 0,
		0, NULL);
	g_autoptr(GMatchInfo) match = NULL;

	for (g_regex_match(item, text, 0, &match); g_match_info_matches(match);
	     g_match_info_next(match, NULL)) {
		g_auto(GStrv) parts = g_match_info_fetch_all(match);
		const bool whole = g_str_equal(parts[1], "gpu");

		if (!whole)
			json_object_set_new(allotment,
					    g_str_equal(parts[1], "mps") ? "percent" : "shards",
					    json_integer(MAX(text_to_number(parts[2]), 1)));
		if (!g_str_equal(parts[3], "CNT:") &&
		    !(*parts[3] ? add_indexes : add_fractions)(allotment, gpus, parts[4], error))
			return false;
	}
	return true;
}

static bool ask_controller(json_t *allotment, GPtrArray *gpus, const char *job, const char *node,
			   GError **error)
{
	g_autofree char *shown = slurm_ask(
		(const char *[]){ "scontrol", "--details", "show", "job", job, NULL }, error);
	g_auto(GStrv) lines = g_strsplit(shown ?: "", "\n", -1);
	bool ours = false;

	if (!shown || (!has_one_type(gpus) && !order_types(gpus, node, error)))
		return false;
	for (char **line = lines; *line; line++) {
		const bool details = g_str_has_prefix(g_strchug(*line), "Nodes=");
		g_autofree char *id =
			g_str_has_prefix(*line, "JobId=") ? find_field(*line, "JobId=") : NULL;
		g_autofree char *list = details ? find_field(*line, "Nodes=") : NULL;
		g_autofree char *resources = details ? find_field(*line, " GRES=") : NULL;
		g_autoptr(GPtrArray) nodes = resources ? ranges_expand(list) : NULL;

		/* The id of a job array stands for all its jobs. */
		ours = id ? g_str_equal(id, job) : ours;
		if (ours && nodes && texts_have(nodes, node))
			return add_resources(allotment, gpus, resources, error);
	}
	return true;
}

/* A line with no files is spread evenly over the GPUs. Any other speaks for one GPU alone. */
static void add_total(json_t *allotment, const GresUnit *share, unsigned gpus)
{
	const json_t *own = json_object_get(allotment, "gpus");
	const char *key = g_str_equal(share->name, "mps") ? "percent" : "shards";
	gint64 total = share->count;

	if (json_array_size(own) == 0 || !json_object_get(allotment, key))
		return;
	if (share->files->len == 0)
		total /= gpus;
	else if (json_array_size(own) > 1 ||
		 !json_has_text(json_array_get(own, 0), share->files->pdata[0]))
		return;
	json_object_set_new(allotment, "out-of", json_integer(MIN(total, G_MAXINT)));
}

static bool is_share(const GresUnit *unit)
{
	return g_str_equal(unit->name, "shard") || g_str_equal(unit->name, "mps");
}

/* The variable is wrong for a job with GPUs of two Types, and says nothing of shares. */
json_t *allotment_of_job(const char *job, const char *node, GError **error)
{
	g_autofree char *directory =
		g_path_get_dirname(g_getenv("SLURM_CONF") ?: "/etc/slurm/slurm.conf");
	g_autofree char *path = g_build_filename(directory, "gres.conf", NULL);
	g_autoptr(GPtrArray) units = gres_read(path, node, NULL, error);

	if (!units)
		return NULL;
	g_autoptr(GPtrArray) gpus = select_gpus(units);
	g_autoptr(json_t) allotment = json_pack("{s:[]}", "gpus");
	bool plain = has_one_type(gpus);

	array_foreach(const GresUnit, unit, units)
		plain &= !is_share(unit);
	const bool read =
		plain ? add_indexes(allotment, gpus, g_getenv("SLURM_JOB_GPUS") ?: "", error)
		      : ask_controller(allotment, gpus, job, node, error);

	array_foreach(const GresUnit, unit, units)
		if (is_share(unit))
			add_total(allotment, unit, gpus->len);
	return read && json_array_size(json_object_get(allotment, "gpus")) > 0
		       ? g_steal_pointer(&allotment)
		       : NULL;
}
