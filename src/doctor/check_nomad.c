/* Whether a Nomad client here loads our plugin. The agent's files are read, and it is not asked. */
#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "doctor/check.h"
#include "doctor/hcl.h"
#include "doctor/service.h"
#include "oci/dockerd.h"

#define USUAL_CONFIG "/etc/nomad.d"
#define OUR_PLUGIN "nomad-device-gpuward"
#define NVIDIA_S_PLUGIN "nomad-device-nvidia"
#define THEN_RESTART " && sudo systemctl restart nomad"

enum { MAX_CONFIG = 1 << 20 };

static bool read_file(const char *path, json_t *settings, GError **error)
{
	g_autoptr(GString) text = file_load(path, MAX_CONFIG, error);

	if (text)
		hcl_read(text->str, settings);
	return text;
}

static bool read_config(const char *path, json_t *settings, GError **error)
{
	if (!g_file_test(path, G_FILE_TEST_IS_DIR))
		return read_file(path, settings, error);
	if (access(path, R_OK | X_OK) < 0)
		return fail_errno(error, "cannot read %s", path);
	g_autoptr(GPtrArray) names = dir_list(AT_FDCWD, path);

	array_foreach(const char, name, names) {
		g_autofree char *file = g_build_filename(path, name, NULL);

		if ((g_str_has_suffix(name, ".hcl") || g_str_has_suffix(name, ".json")) &&
		    !read_file(file, settings, error))
			return false;
	}
	return true;
}

typedef struct {
	Service *process; /* root's, or NULL */
	json_t *settings;
	char *config; /* the last file or directory that it reads */
} Agent;

static void agent_clear(Agent *agent)
{
	g_clear_pointer(&agent->process, service_free);
	json_decref(agent->settings);
	g_free(agent->config);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Agent, agent_clear)

static bool read_settings(Agent *agent, GError **error)
{
	g_autoptr(GPtrArray) configs = service_values(agent->process, "config");

	if (!agent->process && access(USUAL_CONFIG, F_OK) == 0)
		g_ptr_array_add(configs, USUAL_CONFIG);
	array_foreach(const char, config, configs) {
		g_free(agent->config);
		agent->config = service_path(agent->process, config);
		if (!read_config(agent->config, agent->settings, error))
			return false;
	}
	return true;
}

static bool is_client(const Agent *agent)
{
	const GPtrArray *words = agent->process ? agent->process->words : NULL;

	return text_to_flag(json_get_text(agent->settings, "client.enabled") ?: "") == 1 ||
	       (words && (texts_have(words, "-client") || texts_have(words, "-dev")));
}

static char *find_plugin_directory(const Agent *agent)
{
	const char *named = service_value(agent->process, "plugin-dir")
				    ?: json_get_text(agent->settings, "plugin_dir");
	const char *data = service_value(agent->process, "data-dir")
				   ?: json_get_text(agent->settings, "data_dir");
	g_autofree char *usual = data ? g_build_filename(data, "plugins", NULL) : NULL;

	return named || usual ? service_path(agent->process, named ?: usual) : NULL;
}

static bool has_block(const Agent *agent, const char *plugin)
{
	g_autofree char *key = g_strconcat("plugin.", plugin, NULL);

	return json_object_get(agent->settings, key);
}

static char *add_block(const Agent *agent, const char *plugin)
{
	const char *config = agent->config ?: USUAL_CONFIG;
	g_autofree char *block = g_strdup_printf("plugin \"%s\" {}", plugin);
	g_autofree char *own = g_build_filename(config, "gpuward.hcl", NULL);

	if (g_str_has_suffix(config, ".json"))
		return cure("sudoedit %s" THEN_RESTART, config);
	return cure("echo %s | sudo tee -a %s" THEN_RESTART, block,
		    g_file_test(config, G_FILE_TEST_IS_REGULAR) ? config : own);
}

/* A link to ours, or a copy of it, which has its own name inside. */
static bool is_ours(const char *path)
{
	g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);

	return file && g_mapped_file_get_length(file) > 0 && access(path, X_OK) == 0 &&
	       memmem(g_mapped_file_get_contents(file), g_mapped_file_get_length(file), OUR_PLUGIN,
		      strlen(OUR_PLUGIN));
}

static void check_plugins(const Agent *agent, const char *directory, Verdict *verdict)
{
	g_autofree char *program = path_beside_program(OUR_PLUGIN);
	g_autofree char *ours = g_build_filename(directory, OUR_PLUGIN, NULL),
			*theirs = g_build_filename(directory, NVIDIA_S_PLUGIN, NULL);
	const bool stands_in = is_ours(theirs);
	const char *name = stands_in && (has_block(agent, NVIDIA_S_PLUGIN) || !is_ours(ours))
				   ? NVIDIA_S_PLUGIN
				   : OUR_PLUGIN;

	if (path_is_closed(ours) || path_is_closed(theirs))
		verdict_skip(verdict, "the plugin: you may not read those in %s", directory);
	else if (!stands_in && access(theirs, F_OK) == 0 && has_block(agent, NVIDIA_S_PLUGIN))
		verdict_find(verdict, AILMENT(ERROR, "nomad-plugin-rival"),
			     is_ours(ours)
				     ? cure("sudo rm %s" THEN_RESTART, theirs)
				     : cure("sudo ln -sf %s %s" THEN_RESTART, program, theirs),
			     "%s is NVIDIA's plugin, which hands out GPUs with no lease", theirs);
	else if (!stands_in && !is_ours(ours))
		verdict_find(verdict, AILMENT(WARNING, "nomad-plugin-missing"),
			     cure("sudo mkdir -p %s && sudo ln -sf %s %s" THEN_RESTART, directory,
				  program, ours),
			     "%s has no " OUR_PLUGIN ", so Nomad has no GPUs here", directory);
	else if (!has_block(agent, name))
		verdict_find(
			verdict, AILMENT(WARNING, "nomad-plugin-unnamed"), add_block(agent, name),
			"no plugin block of the agent's names %s, so Nomad passes it over", name);
	else
		verdict_say(verdict, "the agent is set up with our plugin, as %s", name);
}

/* Docker's file may be closed to other users. */
static void check_docker_s_runtime(const Chart *chart, Verdict *verdict)
{
	g_autoptr(json_t) docker = chart_nvidia_gpu(chart) ? dockerd_read(NULL) : NULL;

	if (!docker || json_object_get(json_object_get(docker, "Runtimes"), "nvidia"))
		return;
	if (geteuid() != 0)
		verdict_skip(verdict, "whether Docker has the runtime nvidia: that needs root");
	else
		verdict_find(
			verdict, AILMENT(WARNING, "nomad-runtime-missing"),
			cure("sudo nvidia-ctk runtime configure --runtime=docker && sudo systemctl reload docker"),
			"Docker has no runtime named nvidia, without which Nomad fails its tasks on NVIDIA's GPUs");
}

static void check_client(const Chart *chart, const Agent *agent, Verdict *verdict)
{
	g_autofree char *directory = find_plugin_directory(agent);
	g_autoptr(Service) lowly = agent->process ? NULL : service_find("nomad", "agent", false);

	if (!directory)
		verdict_skip(verdict, "the plugin: the agent has no plugin_dir and no data_dir");
	else
		check_plugins(agent, directory, verdict);
	if (lowly)
		verdict_find(
			verdict, AILMENT(WARNING, "nomad-unprivileged"),
			cure("sudo systemctl edit nomad" THEN_RESTART),
			"the agent, process %d, is not root's, so its plugin can reserve no GPU; set User=root",
			lowly->pid);
	check_docker_s_runtime(chart, verdict);
}

void check_nomad(const Chart *chart, Verdict *verdict)
{
	g_auto(Agent) agent = { service_find("nomad", "agent", true), json_object() };
	const bool wanted = chart_delegates_to(chart, "nomad");
	const bool installed = agent.process || service_is_installed("nomad");
	g_autoptr(GError) error = NULL;

	if (installed && !read_settings(&agent, &error))
		verdict_skip(verdict, "the agent's set-up: %s", error->message);
	else if (installed && is_client(&agent))
		check_client(chart, &agent, verdict);
	else if (wanted)
		verdict_find(
			verdict, AILMENT(WARNING, "nomad-missing"), chart_edit_policy(chart),
			"the policy delegates GPUs to Nomad, which has no client here, so nobody gets them; set one up, or take that out");
	else if (installed)
		verdict_say(verdict, "it has no client here");
}
