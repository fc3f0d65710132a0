/* Whether Slurm is set up as docs/slurm.md has it. Its files are read, and it is not asked. */
#include <glob.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "doctor/check.h"
#include "doctor/service.h"
#include "host/node_owner.h"
#include "slurm/allotment.h"

#define HOOK "gpuward-slurm"
#define UNIT "gpuward-gres.service"
#define RULES "70-gpuward-slurm.rules"
#define SHIPPED "../share/gpuward/slurm/"
#define THEN_RESTART " && sudo systemctl restart slurmd"

enum { MAX_CONF = 16 << 20, MAX_INCLUDES = 4 };

typedef struct {
	const Chart *chart;
	Verdict *verdict;
	char *conf, *directory, *node;
	GString *text; /* of slurm.conf */
} Setup;

static void setup_clear(Setup *setup)
{
	g_free(setup->conf);
	g_free(setup->directory);
	g_free(setup->node);
	g_string_free(setup->text, TRUE);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Setup, setup_clear)

/* Appends a file's lines less their comments, and those of the files that it includes. */
static bool read_conf(const Setup *setup, const char *name, int depth, GString *text,
		      GError **error)
{
	g_autofree char *path = g_canonicalize_filename(name, setup->directory);
	g_autoptr(GString) bytes = file_load(path, MAX_CONF, error);
	g_auto(GStrv) lines = g_strsplit(bytes ? bytes->str : "", "\n", -1);

	for (char **line = lines; *line; line++) {
		*strchrnul(*line, '#') = '\0';
		if (g_ascii_strncasecmp(g_strstrip(*line), "include ", strlen("include ")) != 0)
			g_string_append_printf(text, "%s\n", *line);
		else if (depth == MAX_INCLUDES)
			return fail(error, ERROR_LIMIT, "%s includes too deeply", path);
		else if (!read_conf(setup, g_strchug(strchr(*line, ' ')), depth + 1, text, error))
			return false;
	}
	return bytes;
}

static GPtrArray *find_values(const GString *text, const char *key)
{
	g_autofree char *pattern =
		g_strconcat("(?:^|\\s)", key, "[ \t]*=[ \t]*\"?([^\\s\"]+)", NULL);
	g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;
	GPtrArray *values = array_new(g_free);

	for (g_regex_match(regex, text->str, 0, &match); g_match_info_matches(match);
	     g_match_info_next(match, NULL))
		g_ptr_array_add(values, g_match_info_fetch(match, 1));
	return values;
}

/* Whether the last value of a key has this word, in any letter case. */
static bool sets(const GString *text, const char *key, const char *word)
{
	g_autoptr(GPtrArray) values = find_values(text, key);

	return values->len > 0 && strcasestr(values->pdata[values->len - 1], word);
}

/* One that we may not read gets the benefit of the doubt. */
static bool calls_hook(const Setup *setup, const char *script)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(GString) text = file_load(script, MAX_CONF, &error);

	if (!text && path_is_closed(script)) {
		verdict_skip(setup->verdict, "a hook: %s", error->message);
		return true;
	}
	return text && (g_str_has_suffix(script, "/" HOOK) || strstr(text->str, HOOK) ||
			strstr(text->str, "gpuward slurm"));
}

static bool has_hook(const Setup *setup, const char *key)
{
	g_autoptr(GPtrArray) patterns = find_values(setup->text, key);
	bool found = false;

	array_foreach(const char, pattern, patterns) {
		glob_t scripts = { 0 };

		glob(pattern, GLOB_NOCHECK, NULL, &scripts);
		for (size_t i = 0; !found && i < scripts.gl_pathc; i++)
			found = calls_hook(setup, scripts.gl_pathv[i]);
		globfree(&scripts);
	}
	return found;
}

static void check_hooks(const Setup *setup)
{
	static const char *const keys[] = { "Prolog", "Epilog", "TaskProlog" };
	g_autofree char *hook = path_beside_program(HOOK);
	g_autoptr(GString) lacking = g_string_new(NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
		if (!has_hook(setup, keys[i]))
			text_append_item(lacking, ", ", "%s", keys[i]);
	if (lacking->len > 0)
		verdict_find(
			setup->verdict, AILMENT(WARNING, "slurm-hook-missing"),
			cure("sudoedit %s && sudo scontrol reconfigure", setup->conf),
			"Slurm's jobs lack their leases or their variables until %s is, or is called by, its %s",
			hook, lacking->str);
}

static void check_confinement(const Setup *setup)
{
	g_autofree char *path = g_build_filename(setup->directory, "cgroup.conf", NULL);
	g_autoptr(GString) text = g_string_new(NULL);
	g_autoptr(GError) error = NULL;
	const bool has_plugin = sets(setup->text, "TaskPlugin", "cgroup");

	if (!read_conf(setup, path, 0, text, &error) && access(path, F_OK) == 0)
		verdict_skip(setup->verdict, "ConstrainDevices: %s", error->message);
	else if (!has_plugin || !sets(text, "ConstrainDevices", "yes"))
		verdict_find(setup->verdict, AILMENT(WARNING, "slurm-unconfined"),
			     cure("sudoedit %s" THEN_RESTART, has_plugin ? path : setup->conf),
			     "Slurm's jobs can open one another's GPUs until it has %s",
			     has_plugin ? "ConstrainDevices=yes" : "TaskPlugin=task/cgroup");
}

static void find_gpus_left_out(const Setup *setup, const GPtrArray *units, const char *renewal)
{
	const Chart *chart = setup->chart;
	g_autoptr(GPtrArray) gpus = gres_gpus(chart->inventory);

	array_foreach(const GresUnit, unit, units)
		g_ptr_array_remove(gpus, node_owner_of(chart->host, chart->inventory, unit->files));
	array_foreach(const Gpu, gpu, gpus) {
		g_autoptr(json_t) json = gpu_to_json(gpu);

		if (gpu->nodes->len > 0 && gpu->delegate)
			verdict_find_on(
				setup->verdict, json, AILMENT(WARNING, "slurm-gres-incomplete"),
				g_strdup(renewal),
				"it is Slurm's and has no line in gres.conf, so no job gets it, and every job can open it");
	}
}

static void check_gres(const Setup *setup, const char *path, const char *renewal)
{
	const Chart *chart = setup->chart;
	g_autoptr(json_t) report = json_pack("{s:[], s:[]}", "errors", "warnings");
	g_autoptr(json_t) notes = json_array();
	g_autoptr(GError) error = NULL;
	g_autoptr(GPtrArray) units = gres_read(path, setup->node, notes, &error);
	const json_t *errors = json_object_get(report, "errors");

	if (units)
		gres_check(path, units, chart->host, chart->inventory, report);
	json_each(note, notes)
		verdict_skip(setup->verdict, "%s", json_string_value(note));
	if (!units && path_is_closed(path))
		verdict_skip(setup->verdict, "gres.conf: %s", error->message);
	else if (units ? units->len == 0 && json_array_size(notes) == 0 : access(path, F_OK) < 0)
		verdict_find(setup->verdict, AILMENT(ERROR, "slurm-gres-missing"),
			     g_strdup(renewal), "%s names no GPU's files for the node %s", path,
			     setup->node);
	else if (!units || json_array_size(errors) > 0)
		verdict_find(setup->verdict, AILMENT(ERROR, "slurm-gres-wrong"), g_strdup(renewal),
			     "%s%s",
			     units ? json_get_text(json_array_get(errors, 0), "message")
				   : error->message,
			     json_array_size(errors) > 1 ? "; it has more mistakes" : "");
	else if (json_array_size(notes) == 0)
		find_gpus_left_out(setup, units, renewal);
}

/* Without NVML we would take a card for whole that is split. */
static bool knows_nodes(const Chart *chart)
{
	json_each(gpu, chart->gpus) {
		const Gpu *own = chart_own_gpu(chart, gpu);

		if (!own || (chart->blind && (own->fault || own->doubt)))
			return false;
	}
	return true;
}

static void check_unit(const Setup *setup)
{
	g_autofree char *unit = path_beside_program(SHIPPED UNIT);

	if (access("/run/systemd/system", F_OK) == 0 &&
	    access("/etc/systemd/system/slurmd.service.requires/" UNIT, F_OK) < 0)
		verdict_find(setup->verdict, AILMENT(WARNING, "slurm-gres-not-renewed"),
			     cure("sudo cp %s /etc/systemd/system/ && sudo systemctl enable " UNIT,
				  unit),
			     "a reboot can renumber the nodes, and " UNIT
			     " is not enabled to write gres.conf anew");
}

static void check_render_nodes(const Setup *setup)
{
	g_autofree char *rules = path_beside_program(SHIPPED RULES);

	json_each(gpu, setup->chart->gpus)
		json_each(node, json_object_get(gpu, "nodes")) {
			const char *path = json_string_value(node) ?: "";
			struct stat facts;

			if (text_same(json_get_text(gpu, "delegated-to"), "slurm") &&
			    g_str_has_prefix(path, "/dev/dri/render") &&
			    fstatat(setup->chart->host->fd, path + 1, &facts, 0) == 0 &&
			    !(facts.st_mode & S_IWOTH))
				verdict_find_on(
					setup->verdict, gpu, AILMENT(NOTE, "slurm-nodes-closed"),
					cure("sudo cp %s /etc/udev/rules.d/ && sudo udevadm trigger",
					     rules),
					"Slurm's jobs can open its render node only if their user is in its group");
		}
}

static void check_setup(const Setup *setup)
{
	g_autofree char *gres = g_build_filename(setup->directory, "gres.conf", NULL);
	g_autofree char *renewal = cure(
		"sudo gpuward export gres --node %s --output %s" THEN_RESTART, setup->node, gres);

	if (knows_nodes(setup->chart))
		check_gres(setup, gres, renewal);
	else
		verdict_skip(setup->verdict, "gres.conf: %s",
			     setup->chart->blind ? BECAUSE_BLIND : BECAUSE_HUNG);
	check_hooks(setup);
	check_confinement(setup);
	check_unit(setup);
	check_render_nodes(setup);
}

static Setup find_setup(const Chart *chart, const Service *slurmd, Verdict *verdict)
{
	g_autofree char *name = host_name(chart->host);
	g_autofree char *named = service_path(slurmd, service_value(slurmd, "f")
						  ?: g_getenv("SLURM_CONF") ?: "/etc/slurm/slurm.conf");

	char *conf = g_canonicalize_filename(named, NULL);

	return (Setup){ chart,
			verdict,
			conf,
			g_path_get_dirname(conf),
			g_strdup(service_value(slurmd, "N")) ?: g_strndup(name, strcspn(name, ".")),
			g_string_new(NULL) };
}

void check_slurm(const Chart *chart, Verdict *verdict)
{
	g_autoptr(Service) slurmd = service_find("slurmd", NULL, true);
	g_autofree char *program = slurm_find_program("slurmd");
	g_auto(Setup) setup = find_setup(chart, slurmd, verdict);
	const bool wanted = chart_delegates_to(chart, "slurm");
	g_autoptr(GError) error = NULL;

	if (!slurmd && !program) {
		if (wanted)
			verdict_find(
				verdict, AILMENT(WARNING, "slurm-missing"),
				chart_edit_policy(chart),
				"the policy delegates GPUs to Slurm, which has no slurmd here, so nobody gets them; install it, or take that out");
		return;
	}
	if (!read_conf(&setup, setup.conf, 0, setup.text, &error)) {
		verdict_skip(verdict, "Slurm's set-up: %s", error->message);
		return;
	}
	if (!wanted && !sets(setup.text, "GresTypes", "gpu")) {
		verdict_say(verdict, "it hands out no GPUs");
		return;
	}
	if (!wanted && !chart->policy_trouble)
		verdict_find(
			verdict, AILMENT(WARNING, "slurm-not-delegated"), chart_edit_policy(chart),
			"the policy delegates no GPU to Slurm, so a job can be given one that is leased, and then fails");
	check_setup(&setup);
	if (verdict->worst == SEVERITY_NOTE && json_array_size(verdict->unchecked) == 0)
		verdict_say(verdict, "gres.conf fits this host, and the hooks are set");
}
