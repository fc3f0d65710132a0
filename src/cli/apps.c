#include "base/array.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/deployed.h"
#include "cli/output.h"
#include "cli/table.h"
#include "wire/client.h"

static const Usage usage = {
	.synopsis = "gpuward apps [--engine NAME] [--json]",
	.description = "Show the deployed applications: each service instance, and each container\n"
		       "with its GPUs.",
	.examples = "  gpuward apps\n"
		    "  gpuward apps --json | jq -r '.applications[].name'",
};

/* From the best to the worst. What has several parts is as its worst. */
static const char *const states[] = { "running", "starting", "stopped", "error" };
enum { RUNNING, STARTING, STOPPED, FAULTY };

static unsigned judge(const json_t *state)
{
	const char *status = json_get_text(state, "Status");

	if (text_same(status, "running"))
		return RUNNING;
	if (*(json_get_text(state, "Error") ?: "") || text_same(status, "restarting"))
		return FAULTY;
	return text_same(status, "created") ? STARTING : STOPPED;
}

static void worsen(json_t *whole, unsigned state)
{
	const char *now = json_get_text(whole, "oper-status");

	for (unsigned worse = state; now && worse < G_N_ELEMENTS(states); worse++)
		if (g_str_equal(now, states[worse]))
			return;
	json_object_set_new(whole, "oper-status", json_string(states[state]));
}

static const json_t *find_lease(const json_t *status, const char *container)
{
	json_each(lease, json_object_get(status, "leases"))
		if (text_same(json_get_text(lease, "container"), container))
			return lease;
	return NULL;
}

static json_t *describe(const json_t *container, const json_t *status)
{
	const json_t *lease = find_lease(status, json_get_text(container, "Id"));
	const json_t *state = json_object_get(container, "State");
	const char *trouble = json_get_text(state, "Error");
	json_t *gpus = json_array();

	json_each(gpu, json_object_get(lease, "gpus"))
		json_array_append(gpus, json_object_get(gpu, "id"));
	return json_pack("{s:o, s:o, s:o, s:s, s:o, s:o, s:o}", "name",
			 json_text(deployed_label(container, "container")), "id",
			 json_text(json_get_text(container, "Id")), "image",
			 json_text(json_get_text(json_object_get(container, "Config"), "Image")),
			 "oper-status", states[judge(state)], "error",
			 json_text(trouble && *trouble ? trouble : NULL), "lease",
			 json_text(json_get_text(lease, "id")), "gpus", gpus);
}

/*
 * The item of the list that has all these members, which is added if need be, with a list of its
 * own.
 */
static json_t *find_group(json_t *list, json_t *members, const char *parts)
{
	g_autoptr(json_t) group = members;
	const char *key;
	json_t *value;

	json_each(item, list) {
		bool same = true;

		json_object_foreach(group, key, value)
			same &= json_equal(json_object_get(item, key), value);
		if (same)
			return item;
	}
	json_object_set_new(group, "oper-status", json_null());
	json_object_set_new(group, parts, json_array());
	json_array_append(list, group);
	return group;
}

static void add(json_t *apps, const Engine *engine, const json_t *container, const json_t *status)
{
	json_t *app =
		find_group(apps,
			   json_pack("{s:o, s:o, s:o, s:s}", "name",
				     json_text(deployed_label(container, "app")), "version",
				     json_text(deployed_label(container, "version")), "deployment",
				     json_text(deployed_label(container, "deployment")), "engine",
				     engine_name(engine)),
			   "service-instances");
	json_t *instance = find_group(
		json_object_get(app, "service-instances"),
		json_pack("{s:o}", "name", json_text(deployed_label(container, "instance"))),
		"containers");

	json_array_append_new(json_object_get(instance, "containers"), describe(container, status));
	worsen(instance, judge(json_object_get(container, "State")));
	worsen(app, judge(json_object_get(container, "State")));
}

static void add_row(Table *table, const json_t *app, const json_t *instance,
		    const json_t *container)
{
	const char *state = json_get_text(instance, "oper-status");
	GString *gpus = g_string_new(NULL);

	json_each(id, json_object_get(container, "gpus"))
		text_append_item(gpus, " ", "%s", json_string_value(id));
	table_add(table, json_get_text(app, "name"));
	table_add(table, json_get_text(app, "version"));
	table_add(table, json_get_text(instance, "name"));
	table_add_coloured(table, state,
			   g_str_equal(state, states[RUNNING])	? GREEN
			   : g_str_equal(state, states[FAULTY]) ? RED
								: YELLOW);
	table_add(table, json_get_text(container, "name"));
	table_take(table, g_string_free(gpus, gpus->len == 0));
}

static void print_apps(json_t *apps)
{
	static const Column columns[] = {
		{ "APP" },	 { "VERSION" },		  { "INSTANCE" }, { "OPER-STATUS" },
		{ "CONTAINER" }, { "GPUS", COLUMN_WRAP }, { 0 },
	};
	g_autoptr(Table) table = table_new(columns);

	json_each(app, apps)
		json_each(instance, json_object_get(app, "service-instances"))
			json_each(container, json_object_get(instance, "containers")) {
				add_row(table, app, instance, container);
				if (json_get_text(container, "error"))
					say("%s %s %s: %s", json_get_text(app, "name"),
					    json_get_text(instance, "name"),
					    json_get_text(container, "name"),
					    json_get_text(container, "error"));
			}
	if (json_array_size(apps) > 0)
		table_print(table);
	else
		table_print_note("No application is deployed.");
}

static bool apps(char **argv, GError **error)
{
	const char *engine = NULL, *json = NULL;
	const Option options[] = { ENGINE_OPTION(&engine), JSON_OPTION(&json), { 0 } };
	char **operands = options_parse(&usage, options, argv, error);

	if (!operands || !options_expect_end(operands, error))
		return false;
	g_autoptr(GPtrArray) engines = deployed_find(engine, NULL, error);
	g_autoptr(json_t) message = protocol_message("status"), list = json_array();
	g_autoptr(json_t) status =
		engines ? client_call(&(Call){ .message = message }, error) : NULL;

	if (!status)
		return false;
	array_foreach(const Deployed, deployed, engines)
		json_each(container, deployed->containers)
			add(list, deployed->engine, container, status);
	g_autoptr(json_t) result = json_pack("{s:O}", "applications", list);

	if (json)
		output_json(result);
	else
		print_apps(list);
	return true;
}

const Command apps_command = { "apps", "Show the deployed applications", apps };
