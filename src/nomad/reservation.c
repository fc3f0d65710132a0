#include "nomad/reservation.h"

#include "base/text.h"
#include "core/gpu.h"
#include "nomad/devices.h"
#include "wire/protocol.h"

/* The task drivers that give a task the nodes and the mounts that we return. */
static bool is_contained(const Claim *claim)
{
	return claim && claim->driver &&
	       g_strv_contains((const char *[]){ "docker", "exec", "java", NULL }, claim->driver);
}

static const char *find_user(const Claim *claim)
{
	const bool as_nobody = text_same(claim->driver, "exec") || text_same(claim->driver, "java");

	return claim->user ?: as_nobody ? "nobody" : "root";
}

static bool check_mps(const Claim *claim, const char *why, GError **error)
{
	if (!claim)
		return fail(error, ERROR_FAILED, "a share under MPS needs to know its task, and %s",
			    why);
	return !is_contained(claim) || !claim->has_volumes ||
	       fail(error, ERROR_IMPOSSIBLE,
		    "a share under MPS needs mounts, for which Nomad would drop the task's volume_mount blocks; use the driver's own mounts, a whole GPU, or time slices");
}

/* A task that is asked for again gets the lease that it has. */
static json_t *make_token(const Claim *claim)
{
	g_autofree char *text = claim ? json_dumps(claim->task, JSON_SORT_KEYS) : protocol_token();

	return json_text_take(g_compute_checksum_for_string(G_CHECKSUM_SHA1, text, -1));
}

json_t *reservation_ask(const Config *config, const json_t *offers, json_t *ids, const Claim *claim,
			const char *why, GError **error)
{
	g_autoptr(json_t) gpus = json_array();
	g_autofree char *group = NULL;
	bool shared = false, mps = false;

	json_each(id, ids) {
		const json_t *gpu = devices_find(config, offers, json_string_value(id), &shared);

		if (!gpu) {
			fail(error, ERROR_NOT_FOUND, "this plugin has no device %s",
			     json_string_value(id));
			return NULL;
		}
		json_array_append(gpus, json_object_get(gpu, "id"));
		if (!group)
			group = devices_name_group(config, gpu, json_string_value(id));
		mps |= shared &&
		       text_same(json_get_text(json_object_get(gpu, "sharing"), "mode"), "mps");
	}
	if (mps && !check_mps(claim, why, error))
		return NULL;
	json_t *message = protocol_message("reserve");
	json_t *task =
		claim ? json_deep_copy(claim->task)
		      : json_pack("{s:n, s:n, s:n, s:n, s:o, s:O}", "allocation", "job",
				  "namespace", "name", "group", json_text(group), "devices", ids);

	/* A container's user need not be the host's, and only MPS has to know it. */
	json_object_update_new(
		message,
		json_pack("{s:o, s:O, s:o, s:b, s:s*, s:b, s:b, s:o*}", "token", make_token(claim),
			  "gpus", gpus, "task", task, "shared", shared, "user",
			  claim && (mps || text_same(claim->driver, "raw_exec")) ? find_user(claim)
										 : NULL,
			  "contained", is_contained(claim), "privileged",
			  claim && claim->privileged, "mps", json_deep_copy(config->mps)));
	return message;
}

static json_t *translate(json_t *list, const char *task_key, const char *permissions)
{
	json_t *translated = json_array();

	json_each(item, list)
		json_array_append_new(translated,
				      json_pack("{s:O, s:O, s:s*}", "task_path",
						json_object_get(item, task_key), "host_path",
						json_object_get(item, "hostPath"), "permissions",
						permissions));
	return translated;
}

/* Under the names that NVIDIA's plugin has proposed. */
static void add_mps_names(const Config *config, json_t *env)
{
	json_each(daemon, config->mps) {
		g_autofree char *pipes =
			g_canonicalize_filename(json_get_text(daemon, "pipe-directory"), "/");

		if (text_same(pipes, json_get_text(env, "CUDA_MPS_PIPE_DIRECTORY")))
			json_object_update_new(
				env, json_pack("{s:s, s:s, s:s*}", "MPS_PIPE_DIRECTORY", pipes,
					       "MPS_LOG_DIRECTORY",
					       json_get_text(daemon, "log-directory"), "MPS_USER",
					       json_get_text(daemon, "user")));
	}
}

/* With that variable, whatever its value, the Docker driver insists on NVIDIA's runtime. */
json_t *reservation_render(const Config *config, const json_t *offers, const json_t *grant)
{
	const json_t *edits = json_object_get(grant, "edits");
	json_t *env = json_copy(json_object_get(grant, "env"));
	g_autoptr(GString) nvidia = g_string_new(NULL);

	json_each(leased, json_object_get(json_object_get(grant, "lease"), "gpus")) {
		const char *id = json_get_text(leased, "id");

		if (text_same(json_get_text(devices_find(config, offers, id, &(bool){ false }),
					    "vendor"),
			      VENDOR_NVIDIA))
			text_append_item(nvidia, ",", "%s", id);
	}
	if (nvidia->len > 0)
		json_object_set_new(env, "NVIDIA_VISIBLE_DEVICES", json_text(nvidia->str));
	add_mps_names(config, env);
	return json_pack("{s:{s:o, s:o, s:o}}", "reservation", "env", env, "mounts",
			 translate(json_object_get(edits, "mounts"), "containerPath", NULL),
			 "devices", translate(json_object_get(edits, "deviceNodes"), "path", "rw"));
}
