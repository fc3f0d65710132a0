/* The files that people write: policies, applications, limits and gres.conf. */
#include "base/array.h"
#include "core/app.h"
#include "core/limits.h"
#include "core/queue.h"
#include "core/rights.h"
#include "core/site_match.h"
#include "fuzz.h"
#include "nomad/job.h"
#include "slurm/gres.h"

/* Whatever the policy, alice gets only GPUs that she is shown, and that are meant for people. */
static void check_grant(const Policy *policy, Pool *pool, bool shared)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(Request) request = request_by("alice", shared ? 1 : REQUEST_ALL);
	g_autoptr(Queue) queue = queue_new(pool, policy);
	g_autoptr(GPtrArray) gpus = NULL;
	g_autoptr(GPtrArray) visible = rights_visible_gpus(policy, request->user, pool->inventory);

	request->shared = shared;
	if (!check_outcome(rights_assign_tenant(policy, request, &error), &error) ||
	    !check_outcome(queue_add(queue, request, &error), &error))
		return;
	if (queue_next(queue, 0, &gpus))
		array_foreach(const Gpu, gpu, gpus)
			g_assert_true(g_ptr_array_find(visible, gpu, NULL) && !gpu->ignored &&
				      !gpu->delegate && !gpu->drained);
	queue_remove(queue, request);
}

void fuzz_policy(const char *text, size_t size)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(Policy) policy = policy_parse("policy.yaml", text, size, "node-1", &error);
	g_autoptr(Policy) elsewhere = policy_parse("policy.yaml", text, size, "other", NULL);

	/* One file serves a fleet, so every host must judge it alike. */
	g_assert_cmpint(!policy, ==, !elsewhere);
	if (!check_outcome_in("policy.yaml", policy, &error))
		return;
	g_autoptr(Pool) pool = pool_new();
	Inventory *inventory = unlike_gpus();

	policy_apply(policy, inventory);
	pool_set_inventory(pool, inventory);
	json_decref(policy_warnings(policy, inventory));
	check_grant(policy, pool, false);
	check_grant(policy, pool, true);
}

/* Outside its strings, which end on their lines, the braces of a job are in pairs. */
static void check_job(const char *job)
{
	bool quoted = false;
	int depth = 0;

	g_assert_true(g_utf8_validate(job, -1, NULL));
	for (const char *at = job; *at; at++) {
		g_assert_true(!g_ascii_iscntrl(*at) || (*at == '\n' && !quoted));
		if (quoted && *at == '\\')
			at++;
		else if (*at == '"')
			quoted = !quoted;
		else if (!quoted)
			depth += (*at == '{') - (*at == '}');
		g_assert_cmpint(depth, >=, 0);
	}
	g_assert_cmpint(depth, ==, 0);
}

static void check_app(const App *app)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(json_t) labels = json_pack("{s:s, s:s}", "system/name", "lab", "region", "se");
	g_autofree char *job = job_for_app(app, &error);
	guint64 containers = 0;

	if (check_outcome(job, &error))
		check_job(job);
	if (app->sites)
		site_match_holds(app->sites, labels);
	array_foreach(const AppService, service, app->services) {
		containers += (guint64)service->replicas * service->containers->len;
		array_foreach(const AppContainer, container, service->containers)
			if (container->request && !request_check(container->request, &error))
				g_error("the daemon would refuse its request: %s", error->message);
	}
	g_assert_cmpuint(containers, <=, APP_MAX_CONTAINERS);
}

/* The parts are an application, and its deployment. */
void fuzz_app(const char *text, size_t size)
{
	g_autoptr(GError) error = NULL;
	const char *next = strstr(text, NEXT_PART);
	g_autoptr(YamlDocument) first =
		yaml_read("app.yaml", text, next ? (size_t)(next - text) : size, &error);
	g_autoptr(App) app = first ? app_parse(first, &error) : NULL;

	if (!check_outcome_in("app.yaml", app, &error))
		return;
	if (next) {
		next += strlen(NEXT_PART);
		g_autoptr(YamlDocument) second =
			yaml_read("deployment.yaml", next, size - (next - text), &error);

		if (!check_outcome_in("deployment.yaml",
				      second && app_add_deployment(app, second, &error), &error))
			return;
	}
	check_app(app);
}

void fuzz_limits(const char *text, size_t size)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(Person) alice = person_new(1000, "alice");
	g_autoptr(YamlDocument) list = yaml_read("limits.yaml", text, size, &error);
	g_autoptr(Inventory) inventory = list ? unlike_gpus() : NULL;

	g_ptr_array_add(alice->groups, g_strdup("gpu"));
	g_autoptr(json_t) limits = list ? limits_apply(list, alice, inventory, &error) : NULL;
	json_t *terms = json_object_get(limits, "request");

	if (!check_outcome_in("limits.yaml", limits, &error) || json_is_null(terms))
		return;
	g_autoptr(Request) request = request_from_json(terms, &error);

	g_assert_no_error(error);
	g_assert_true(request->count >= 1 && request->count <= request->alternatives->len);
}

void fuzz_gres(const char *text, size_t size)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(json_t) notes = json_array();
	unsigned line = 1;

	seam_set_files(text, size);
	g_autoptr(GPtrArray) units = gres_read("/dev/null", "n01", notes, &error);

	if (!check_outcome_in("/dev/null:", units, &error))
		return;
	array_foreach(const GresUnit, unit, units) {
		g_assert_true(unit->name && unit->line >= line && unit->line <= size);
		line = unit->line;
		array_foreach(const char, file, unit->files)
			g_assert_true(*file && g_utf8_validate(file, -1, NULL));
	}
}
