#include <stdio.h>
#include <sys/file.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/app_files.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/rollout.h"
#include "core/site_match.h"
#include "wire/client.h"

static const Usage usage = {
	.synopsis = "gpuward deploy [OPTION...] APP.yaml [DEPLOYMENT.yaml]",
	.description =
		"Start an application's containers, each on its leased GPUs, in the place of\n"
		"any earlier version. If they cannot all start, none does, and the earlier\n"
		"version stays. A deployment for another site does nothing here.",
	.examples = "  gpuward deploy app.yaml\n"
		    "  gpuward deploy --engine podman app.yaml deployment.yaml",
};

typedef struct {
	const char *engine, *tenant, *json;
} Choices;

static char *name_with_version(const char *name, const char *version)
{
	return g_strjoin(" ", name, version, NULL);
}

/* Takes the sentence. */
static bool report(const Choices *choices, const App *app, const char *outcome, char *sentence)
{
	g_autofree char *taken = sentence, *printable = text_printable(taken);
	g_autoptr(json_t) json =
		json_pack("{s:s, s:o, s:s, s:o}", "name", app->name, "version",
			  json_text(app->version), "outcome", outcome, "message", json_text(taken));

	if (choices->json)
		output_json(json);
	else
		puts(printable);
	return true;
}

/* Sets why the deployment is not for this host, if it is not. */
static bool check_site(const App *app, char **mismatch, GError **error)
{
	g_autoptr(json_t) message = protocol_message("labels");
	g_autoptr(json_t) result = client_call(&(Call){ .message = message }, error);
	const json_t *labels = json_object_get(result, "site-labels");
	const char *site = json_get_text(labels, "system/name");

	if (result && !site_match_holds(app->sites, labels))
		*mismatch = g_strdup_printf(
			"Nothing to do: %s is for sites with %s, and %s%s.", app->deployment,
			app->sites_text, site ? "this is " : "the policy puts this host in no site",
			site ?: "");
	return result;
}

/* The engine that has the application already; or else the first that can give containers GPUs. */
static Deployed *choose(const GPtrArray *engines, GError **error)
{
	g_autoptr(GError) first = NULL;
	unsigned having = 0;

	array_foreach(const Deployed, deployed, engines)
		having += json_array_size(deployed->containers) > 0;
	if (having > 1) {
		fail(error, ERROR_FAILED,
		     "both engines have this application; undeploy it from one, with --engine");
		return NULL;
	}
	array_foreach(Deployed, deployed, engines)
		if (json_array_size(deployed->containers) > 0)
			return engine_find_way(deployed->engine, NULL, error) ? deployed : NULL;
	array_foreach(Deployed, deployed, engines) {
		if (!engine_find_way(deployed->engine, NULL, first ? NULL : &first))
			continue;
		if (first)
			say("using %s, since %s", engine_name(deployed->engine), first->message);
		return deployed;
	}
	g_propagate_error(error, g_steal_pointer(&first));
	return NULL;
}

static bool is_up_to_date(const App *app, const char *digest, json_t *containers)
{
	size_t wanted = 0;

	array_foreach(const AppService, service, app->services)
		wanted += (size_t)service->replicas * service->containers->len;
	json_each(container, containers)
		if (!deployed_is_running(container) ||
		    !text_same(deployed_label(container, "digest"), digest))
			return false;
	return json_array_size(containers) == wanted;
}

/*
 * So that two of a user's deploys do not both add their containers. Without the file, they might.
 */
static int wait_for_turn(const App *app)
{
	g_autofree char *path =
		g_strconcat(g_get_user_runtime_dir(), "/gpuward-deploy-", app->name, ".lock", NULL);

	g_mkdir_with_parents(g_get_user_runtime_dir(), 0700);
	const int fd = open(path, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);

	if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) < 0) {
		say("waiting for another deploy of %s", app->name);
		flock(fd, LOCK_EX);
	}
	return fd;
}

static bool deploy_here(const Choices *choices, const App *app, const char *digest, GError **error)
{
	G_GNUC_UNUSED autofd int turn = wait_for_turn(app);
	g_autoptr(GPtrArray) engines = deployed_find(choices->engine, app->name, error);
	const Deployed *old = engines ? choose(engines, error) : NULL;
	g_autofree char *name = name_with_version(app->name, app->version);

	if (!old)
		return false;
	if (!choices->tenant && is_up_to_date(app, digest, old->containers))
		return report(choices, app, "unchanged",
			      g_strdup_printf("%s is running already.", name));
	if (rollout(app, digest, choices->tenant, old, error))
		return report(
			choices, app, "deployed",
			g_strdup_printf("%s is running on %s.", name, engine_name(old->engine)));
	return fail_within(error, "cannot start %s", name);
}

static bool deploy(char **argv, GError **error)
{
	Choices choices = { 0 };
	const Option options[] = {
		ENGINE_OPTION(&choices.engine),
		{ "tenant", 0, "NAME", "Which of your tenants asks", &choices.tenant },
		JSON_OPTION(&choices.json),
		{ 0 },
	};
	char **operands = options_parse(&usage, options, argv, error);
	g_autofree char *digest = NULL;
	g_autoptr(App) app = operands ? app_files_read(operands, &digest, error) : NULL;
	char *mismatch = NULL;

	if (!app || (app->sites && !check_site(app, &mismatch, error)))
		return false;
	return mismatch ? report(&choices, app, "elsewhere", mismatch)
			: deploy_here(&choices, app, digest, error);
}

const Command deploy_command = { "deploy", "Start an application's containers", deploy };
