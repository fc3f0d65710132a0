#include "core/request.h"

#include "base/array.h"
#include "base/text.h"
#include "base/units.h"

static const char *const holders[] = {
	[HOLDER_PROCESS] = "process", [HOLDER_TIMED] = "timed", [HOLDER_CONTAINER] = "container",
	[HOLDER_NOMAD] = "nomad",     [HOLDER_SLURM] = "slurm", [HOLDER_LAUNCHED] = "launched"
};

const char *holder_name(Holder holder)
{
	return holders[holder];
}

bool holder_from_name(const char *name, Holder *holder)
{
	for (*holder = 0; *holder < G_N_ELEMENTS(holders); (*holder)++)
		if (g_strcmp0(holders[*holder], name) == 0)
			return true;
	return false;
}

Request *request_new(void)
{
	Request *request = g_new(Request, 1);

	*request = (Request){
		.count = 1,
		.labels = array_new(g_free),
		.matches = array_new(g_free),
		.preferences = array_new(g_free),
		.alternatives = array_new(g_free),
		.for_groups = array_new(g_free),
		.memory = g_array_new(FALSE, FALSE, sizeof(gint64)),
	};
	return request;
}

void request_free(Request *request)
{
	g_ptr_array_unref(request->labels);
	g_ptr_array_unref(request->matches);
	g_ptr_array_unref(request->preferences);
	g_ptr_array_unref(request->alternatives);
	g_ptr_array_unref(request->for_groups);
	g_free(request->as_tenant);
	g_free(request->for_user);
	g_clear_pointer(&request->asker, person_free);
	g_clear_pointer(&request->user, person_free);
	g_clear_pointer(&request->container, container_free);
	g_clear_pointer(&request->assignment, assignment_free);
	g_array_unref(request->memory);
	json_decref(request->memory_by_gpu);
	g_free(request->command);
	g_free(request->tenant);
	g_free(request->token);
	g_free(request);
}

json_t *request_show(const Request *request, uid_t viewer)
{
	const char *command = request->command;
	const Person *user = request->user;
	json_t *shown = request_to_json(request);

	if (command && !request_belongs_to(request, viewer))
		json_object_set_new(shown, "command", json_stringn(command, strcspn(command, " ")));
	return json_pack("{s:o, s:o, s:o, s:o, s:o}", "user", json_text(user->name), "uid",
			 json_known(user->uid == NO_ACCOUNT ? UNKNOWN : (gint64)user->uid),
			 "tenant", json_text(request->tenant), "launcher",
			 json_text(request_is_for_another(request) ? request->asker->name : NULL),
			 "request", shown);
}

bool request_belongs_to(const Request *request, uid_t uid)
{
	return uid == 0 || uid == request->asker->uid || uid == request->user->uid;
}

bool request_is_for_another(const Request *request)
{
	return request->user->uid != request->asker->uid || request->for_groups->len > 0;
}

const Person *request_runner(const Request *request)
{
	if (request->container)
		return request->container->runner;
	if (request->assignment)
		return request->assignment->runner;
	return request->holder == HOLDER_PROCESS || request->by_launcher ||
			       request->user->uid == NO_ACCOUNT
		       ? request->asker
		       : request->user;
}

bool request_is_contained(const Request *request)
{
	return request->container || (request->assignment && request->assignment->contained);
}

GPtrArray *request_only(const Request *request)
{
	return request->container    ? request->container->only
	       : request->assignment ? request->assignment->gpus
				     : NULL;
}

char *request_describe(const Request *request)
{
	const gint64 size =
		request->memory->len == 1 ? g_array_index(request->memory, gint64, 0) : MEMORY_ANY;
	g_autofree char *part = size == MEMORY_ANY ? g_strdup("a share") : size_format(size);
	g_autofree char *gpus =
		request->count == REQUEST_ALL
			? g_strdup("all GPUs")
			: g_strdup_printf("%u GPU%s", request->count, plural(request->count));

	if (!request->shared)
		return g_steal_pointer(&gpus);
	return g_strconcat(part, request->count == 1 ? " of " : " each of ", gpus, NULL);
}

guint request_hash(const void *request)
{
	return g_str_hash(((const Request *)request)->token);
}

gboolean request_equal(const void *a, const void *b)
{
	const Request *left = a, *right = b;

	return left->asker->uid == right->asker->uid && g_str_equal(left->token, right->token);
}
