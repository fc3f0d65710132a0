#include "nomad/claims.h"

#include "base/array.h"
#include "base/text.h"

#define SPACE " \t\r\n"

static void claim_free(Claim *claim)
{
	json_decref(claim->task);
	g_free(claim->driver);
	g_free(claim->user);
	g_free(claim);
}

static const json_t *find_named(const json_t *parent, const char *list, const char *name)
{
	json_each(item, json_object_get(parent, list))
		if (text_same(json_get_text(item, "Name"), name))
			return item;
	return NULL;
}

/* It is "failed" as soon as one task is, and "lost" when the server has not heard from the node. */
static bool is_over(const json_t *allocation)
{
	const char *status = json_get_text(allocation, "ClientStatus"), *name;
	bool dead = true;
	json_t *state;

	json_object_foreach(json_object_get(allocation, "TaskStates"), name, state)
		dead &= text_same(json_get_text(state, "State"), "dead");
	return dead && status &&
	       g_strv_contains((const char *[]){ "complete", "failed", "lost", NULL }, status);
}

static gint64 read_moment(const json_t *allocation, const char *key)
{
	return (gint64)(json_number_value(json_object_get(allocation, key)) / 1000);
}

static Claim *claim_new(const json_t *allocation, const char *name, const json_t *device)
{
	const json_t *group = find_named(json_object_get(allocation, "Job"), "TaskGroups",
					 json_get_text(allocation, "TaskGroup"));
	const json_t *task = find_named(group, "Tasks", name);
	const json_t *state = json_object_get(json_object_get(allocation, "TaskStates"), name);
	const char *user = json_get_text(task, "User");
	const Claim claim = {
		.task = json_pack("{s:o, s:o, s:o, s:s, s:o, s:o}", "allocation",
				  json_text(json_get_text(allocation, "ID")), "job",
				  json_text(json_get_text(allocation, "JobID")), "namespace",
				  json_text(json_get_text(allocation, "Namespace")), "name", name,
				  "group", json_text(json_get_text(device, "Name")), "devices",
				  json_deep_copy(json_object_get(device, "DeviceIDs"))),
		.driver = g_strdup(json_get_text(task, "Driver")),
		.user = user && *user ? g_strndup(user, strcspn(user, ":")) : NULL,
		.privileged = json_get_flag(json_object_get(task, "Config"), "privileged"),
		.has_volumes = json_array_size(json_object_get(task, "VolumeMounts")) > 0,
		.wanted = text_same(json_get_text(allocation, "DesiredStatus"), "run") &&
			  !text_same(json_get_text(allocation, "ClientStatus"), "failed"),
		.running = text_same(json_get_text(state, "State"), "running"),
		.over = is_over(allocation),
		.created = read_moment(allocation, "CreateTime"),
		.modified = read_moment(allocation, "ModifyTime"),
	};

	return g_memdup2(&claim, sizeof(claim));
}

static void add_claims(const json_t *allocation, GPtrArray *claims)
{
	const char *name;
	json_t *resources;

	json_object_foreach(
		json_object_get(json_object_get(allocation, "AllocatedResources"), "Tasks"), name,
		resources)
		json_each(device, json_object_get(resources, "Devices"))
			if (json_array_size(json_object_get(device, "DeviceIDs")) > 0)
				g_ptr_array_add(claims, claim_new(allocation, name, device));
}

/*
 * One allocation at a time, because each comes with its whole job. Go's integers can be too large
 * for jansson's.
 */
GPtrArray *claims_read(const char *text, size_t size)
{
	const size_t flags = JSON_DISABLE_EOF_CHECK | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL;
	g_autoptr(GPtrArray) claims = array_new(claim_free);
	size_t at = strspn(text, SPACE);
	json_error_t end;

	if (text[at++] != '[')
		return NULL;
	while (text[at += strspn(text + at, SPACE ",")] != ']') {
		g_autoptr(json_t) allocation = json_loadb(text + at, size - at, flags, &end);

		if (!allocation)
			return NULL;
		add_claims(allocation, claims);
		at += end.position;
	}
	return g_steal_pointer(&claims);
}

static size_t count_common(json_t *a, json_t *b)
{
	size_t count = 0;

	json_each(id, a)
		count += json_has_text(b, json_string_value(id));
	return count;
}

bool tasks_overlap(const json_t *a, const json_t *b)
{
	return count_common(json_object_get(a, "devices"), json_object_get(b, "devices")) > 0;
}

bool tasks_match(const json_t *a, const json_t *b)
{
	return text_same(json_get_text(a, "allocation"), json_get_text(b, "allocation")) &&
	       tasks_overlap(a, b);
}

const Claim *claims_of_task(const GPtrArray *claims, const json_t *task)
{
	array_foreach(const Claim, claim, claims)
		if (tasks_match(claim->task, task))
			return claim;
	return NULL;
}

const Claim *claims_of_devices(const GPtrArray *claims, json_t *devices, gint64 moment)
{
	const Claim *newest = NULL;

	array_foreach(const Claim, claim, claims) {
		json_t *own = json_object_get(claim->task, "devices");

		if (json_array_size(own) == json_array_size(devices) &&
		    count_common(own, devices) == json_array_size(own) &&
		    (!claim->over || claim->modified > moment) &&
		    (!newest || claim->created > newest->created))
			newest = claim;
	}
	return newest;
}

bool claims_have_successor(const GPtrArray *claims, const Claim *old)
{
	array_foreach(const Claim, claim, claims)
		if (!old->wanted && claim->wanted && !claim->over &&
		    text_same(json_get_text(claim->task, "job"), json_get_text(old->task, "job")) &&
		    tasks_overlap(claim->task, old->task))
			return true;
	return false;
}
