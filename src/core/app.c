#include "core/app.h"

#include "base/array.h"
#include "base/schema.h"
#include "base/text.h"
#include "core/pattern_yaml.h"
#include "core/site_match.h"

#define EVERY_HOST "one-per-matching-host"

enum { MAX_NAME = 63 };

/* clang-format off */
static const Key gpu_keys[] = {
	{ "labels", NAME, MANY },
	{ "gpu-patterns", TEXT, MANY },
	{ "number-gpus", COUNT },
	{ "memory", TEXT, MANY },
	{ "compute", TEXT },
	{ 0 },
};

static const Key container_keys[] = {
	{ "name", NAME, REQUIRED },
	{ "image", NAME, REQUIRED },
	{ "user", NAME },
	{ "entrypoint", TEXT, MANY },
	{ "cmd", TEXT, MANY },
	{ "env", PAIRS },
	{ "gpu", SECTION, 0, gpu_keys },
	{ 0 },
};

static const Key app_keys[] = {
	{ "name", NAME, REQUIRED },
	{ "version", NAME },
	{ "services", SECTION, MANY | REQUIRED,
	  KEYS({ "name", NAME, REQUIRED }, { "mode", NAME, ONE_OF("replicated", EVERY_HOST) },
	       { "replicas", COUNT }, { "containers", SECTION, MANY | REQUIRED, container_keys }) },
	{ 0 },
};

static const Key deployment_keys[] = {
	{ "name", NAME, REQUIRED },
	{ "application", NAME, REQUIRED },
	{ "application-version", NAME },
	{ "placement", SECTION, 0, KEYS({ "match-site-labels", TEXT }) },
	{ 0 },
};
/* clang-format on */

static void container_entry_free(AppContainer *container)
{
	g_free(container->name);
	g_free(container->image);
	g_free(container->user);
	g_ptr_array_unref(container->entrypoint);
	g_ptr_array_unref(container->cmd);
	json_decref(container->env);
	g_clear_pointer(&container->request, request_free);
	g_free(container);
}

static void service_free(AppService *service)
{
	g_free(service->name);
	g_ptr_array_unref(service->containers);
	g_free(service);
}

void app_free(App *app)
{
	g_free(app->name);
	g_free(app->version);
	g_ptr_array_unref(app->services);
	g_free(app->deployment);
	g_free(app->sites_text);
	json_decref(app->sites);
	g_free(app);
}

static const char *text_of(const YamlNode *map, const char *key)
{
	const YamlNode *value = yaml_value(map, key);

	return value ? value->text : NULL;
}

/* They become parts of a container's name, between dots. `taken` has those of its siblings. */
static bool read_name(const YamlNode *section, GHashTable *taken, char **name, GError **error)
{
	const YamlNode *node = yaml_get(section, "name");
	const size_t length = strspn(node->text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_");

	*name = g_strdup(node->text);
	if (node->text[length] || length > MAX_NAME || !g_ascii_isalnum(*node->text))
		return yaml_fail(
			error, node,
			"a name has up to %d letters, digits, '-' and '_', and starts with neither of those two",
			MAX_NAME);
	return !taken || g_hash_table_add(taken, node->text) ||
	       yaml_fail(error, node, "the name '%s' is used twice", node->text);
}

static bool read_share(Request *request, const YamlNode *gpu, GError **error)
{
	g_autoptr(GPtrArray) sizes = yaml_items(yaml_value(gpu, "memory"));
	const YamlNode *compute = yaml_value(gpu, "compute");
	g_autoptr(GError) cause = NULL;

	array_foreach(const YamlNode, size, sizes)
		if (!request_add_sizes(request, size->text, &cause))
			return yaml_fail(error, size, "%s", cause->message);
	return !compute || request_set_compute(request, compute->text, &cause) ||
	       yaml_fail(error, compute, "'compute' %s", cause->message);
}

static bool read_gpu(Request *request, const YamlNode *gpu, GError **error)
{
	const YamlNode *number = yaml_value(gpu, "number-gpus"),
		       *list = yaml_value(gpu, "gpu-patterns");
	g_autoptr(GPtrArray) patterns = yaml_items(list);
	g_autoptr(GError) cause = NULL;

	if (!patterns_check_commas(list, error) || !read_share(request, gpu, error))
		return false;
	array_foreach(const YamlNode, item, patterns) {
		g_autoptr(Pattern) pattern = pattern_from_yaml(item, item->text, error);

		if (!pattern)
			return false;
	}
	yaml_add_texts(list, request->alternatives);
	yaml_add_texts(yaml_value(gpu, "labels"), request->labels);
	request->count = schema_number(number, request->memory->len > 1 ? request->memory->len
									: REQUEST_ALL);
	if (number && (request->count == 0 || request->count > REQUEST_MAX_GPUS))
		return yaml_fail(error, number,
				 "'number-gpus' is 1 to %d; for none, leave 'gpu' out",
				 REQUEST_MAX_GPUS);
	return request_check(request, &cause) || yaml_fail(error, gpu, "%s", cause->message);
}

static bool read_env(AppContainer *container, const YamlNode *env, GError **error)
{
	for (unsigned i = 0; env && i < env->items->len; i += 2) {
		const YamlNode *name = env->items->pdata[i];

		if (!*name->text || strpbrk(name->text, "= \t\n"))
			return yaml_fail(error, name,
					 "'%s' is no variable's name; write NAME: VALUE",
					 name->text);
	}
	container->env = env ? yaml_pairs(env) : json_object();
	return true;
}

static bool read_container(AppContainer *container, const YamlNode *section, GError **error)
{
	const YamlNode *image = yaml_get(section, "image"), *gpu = yaml_get(section, "gpu");

	container->image = g_strdup(image->text);
	container->user = g_strdup(text_of(section, "user"));
	yaml_add_texts(yaml_value(section, "entrypoint"), container->entrypoint);
	yaml_add_texts(yaml_value(section, "cmd"), container->cmd);
	if (*image->text == '-' || strchr(image->text, ' '))
		return yaml_fail(error, image, "'%s' is no image's name", image->text);
	if (gpu && yaml_is_null(gpu))
		return yaml_fail(
			error, gpu,
			"'gpu' is empty; give it 'labels' or 'number-gpus', or leave it out");
	return read_env(container, yaml_value(section, "env"), error) &&
	       (!gpu || read_gpu(container->request = request_new(), gpu, error));
}

static bool read_service(AppService *service, const YamlNode *section, GError **error)
{
	g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GPtrArray) sections = yaml_items(yaml_get(section, "containers"));
	const YamlNode *replicas = yaml_value(section, "replicas");

	service->on_every_host = text_same(text_of(section, "mode"), EVERY_HOST);
	service->replicas = schema_number(replicas, 1);
	if (replicas && service->on_every_host)
		return yaml_fail(error, replicas, "'replicas' goes only with 'mode: replicated'");
	array_foreach(const YamlNode, item, sections) {
		AppContainer *container = g_new(AppContainer, 1);

		*container =
			(AppContainer){ .entrypoint = array_new(g_free), .cmd = array_new(g_free) };
		g_ptr_array_add(service->containers, container);
		if (!read_name(item, names, &container->name, error) ||
		    !read_container(container, item, error))
			return false;
	}
	return true;
}

static bool read_app(App *app, const YamlNode *root, GError **error)
{
	g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GPtrArray) sections = yaml_items(yaml_get(root, "services"));
	guint64 total = 0;

	app->version = g_strdup(text_of(root, "version"));
	array_foreach(const YamlNode, section, sections) {
		AppService *service = g_new(AppService, 1);

		*service = (AppService){ .containers = array_new(container_entry_free) };
		g_ptr_array_add(app->services, service);
		if (!read_name(section, names, &service->name, error) ||
		    !read_service(service, section, error))
			return false;
		total += (guint64)service->replicas * service->containers->len;
	}
	return (total > 0 && total <= APP_MAX_CONTAINERS) ||
	       yaml_fail(error, yaml_get(root, "services"),
			 "an application has 1 to %d containers, with every replica counted",
			 APP_MAX_CONTAINERS);
}

static bool check_document(const YamlDocument *document, const Key *keys, const char *what,
			   const char *other_s_key, GError **error)
{
	const YamlNode *root = document->root;

	if (!root)
		return fail(error, ERROR_FAILED, "%s: it is empty", document->file);
	if (root->kind != YAML_MAP)
		return yaml_fail(error, root, "%s has keys and values, such as 'name:'", what);
	if (yaml_get(root, other_s_key))
		return yaml_fail(
			error, root,
			"%s has no '%s'; name the application's file first, and then the deployment's",
			what, other_s_key);
	return schema_check(keys, root, error);
}

App *app_parse(const YamlDocument *document, GError **error)
{
	g_autoptr(App) app = g_memdup2(&(App){ .services = array_new(service_free) }, sizeof(App));

	return check_document(document, app_keys, "an application", "application", error) &&
			       read_name(document->root, NULL, &app->name, error) &&
			       read_app(app, document->root, error)
		       ? g_steal_pointer(&app)
		       : NULL;
}

bool app_add_deployment(App *app, const YamlDocument *document, GError **error)
{
	if (!check_document(document, deployment_keys, "a deployment", "services", error))
		return false;
	const YamlNode *root = document->root, *name = yaml_get(root, "application");
	const YamlNode *version = yaml_value(root, "application-version");
	const YamlNode *sites = yaml_value(yaml_value(root, "placement"), "match-site-labels");
	g_autoptr(GError) cause = NULL;

	if (!g_str_equal(name->text, app->name))
		return yaml_fail(error, name, "this deploys '%s', and the application is '%s'",
				 name->text, app->name);
	if (version && !g_str_equal(version->text, "*") && !text_same(version->text, app->version))
		return yaml_fail(error, version,
				 "this deploys version %s, and the application has %s",
				 version->text, app->version ?: "none");
	app->deployment = g_strdup(text_of(root, "name"));
	app->sites_text = sites ? g_strstrip(g_strdup(sites->text)) : NULL;
	return !sites || (app->sites = site_match_parse(app->sites_text, &cause)) ||
	       yaml_fail(error, sites, "%s", cause->message);
}
