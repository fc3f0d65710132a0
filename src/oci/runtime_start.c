/* A container's start: its ticket is redeemed, and then the lease is tied to it. */
#include "base/text.h"
#include "oci/dockerd.h"
#include "oci/document.h"
#include "oci/edits.h"
#include "oci/env.h"
#include "oci/runtime.h"
#include "wire/client.h"

/* At boot an engine can be up well before the daemon. */
#define PATIENCE (60 * SECOND)

json_t *runtime_ask(const char *socket, json_t *message, GError **error)
{
	g_autoptr(json_t) taken = message;

	return client_call(&(Call){ .message = taken,
				    .socket = socket,
				    .patience = PATIENCE,
				    .rootless = bundle_is_rootless() },
			   error);
}

static json_t *message_about(const char *operation, const Voucher *voucher, const char *id)
{
	json_t *message = protocol_message(operation);

	json_object_set_new(message, "secret", json_text(voucher->secret));
	json_object_set_new(message, "container", json_text(id));
	return message;
}

static json_t *redeem(const Voucher *voucher, const Bundle *bundle, const char *id,
		      bool nvidia_runtime, GError **error)
{
	const uid_t uid = bundle_process_uid(bundle, json_object_get(bundle->config, "process"));
	json_t *message = message_about("redeem", voucher, id);

	json_object_update_new(message, json_pack("{s:o, s:o, s:I, s:I, s:b}", "token",
						  json_text_take(protocol_token()), "home",
						  json_text_take(bundle_find_home(bundle, id)),
						  "uid", (json_int_t)uid, "root-uid",
						  (json_int_t)bundle_host_uid(bundle, 0),
						  "nvidia-runtime", nvidia_runtime));
	return runtime_ask(voucher->socket, message, error);
}

static char **find_nvidia_runtime(const Bundle *bundle, const char *id)
{
	g_autofree char *home = bundle_find_home(bundle, id);
	const bool docker = home && !g_str_has_prefix(bundle->directory, home);
	g_autoptr(json_t) info = docker ? dockerd_read(home) : NULL;

	return dockerd_nvidia_runtime(info);
}

bool runtime_create(const Invocation *call, char ***runtime, GError **error)
{
	g_autofree char *directory =
		g_canonicalize_filename(invocation_option(call, "--bundle", "-b") ?: ".", NULL);
	g_autofree char *path = g_build_filename(directory, "config.json", NULL);
	/* A bundle that cannot be read is for the real runtime to judge. */
	g_autoptr(Bundle) bundle = bundle_open(directory, NULL);
	g_auto(Voucher) voucher = { 0 };
	const unsigned count = bundle ? bundle_take_vouchers(bundle, &voucher) : 0;

	if (count == 0)
		return !bundle || runtime_leave_note(bundle, NULL, NULL, error);
	if (count > 1)
		return fail(
			error, ERROR_INVALID,
			"the container has %u tickets, and may have one; --volumes-from brings another container's with it",
			count);
	g_auto(GStrv) nvidia = find_nvidia_runtime(bundle, call->id);
	g_autoptr(json_t) grant = redeem(&voucher, bundle, call->id, nvidia, error);
	json_t *edits = json_object_get(grant, "edits");

	if (!grant || !runtime_leave_note(bundle, &voucher, grant, error))
		return false;
	json_append_to(edits, "hooks", voucher_to_hook(&voucher, HOOK_BIND));
	bundle_apply(bundle, edits, json_object_get(grant, "unset"));
	if (!text_same(env_find(json_object_get(edits, "env"), NVIDIA_VARIABLE),
		       NVIDIA_VARIABLE "=void"))
		*runtime = g_steal_pointer(&nvidia);
	return document_write(path, bundle->config, error);
}

/* The engine has applied the spec already, so all that is left is to see that it was right. */
static bool redeem_late(const Voucher *voucher, const json_t *state, GError **error)
{
	g_autoptr(Bundle) bundle = bundle_open(json_get_text(state, "bundle") ?: ".", error);
	g_autoptr(json_t) grant =
		bundle ? redeem(voucher, bundle, json_get_text(state, "id") ?: "", false, error)
		       : NULL;

	return grant &&
	       (bundle_has_nodes(bundle, json_object_get(grant, "edits")) ||
		fail(error, ERROR_FAILED,
		     "the engine has read a CDI spec whose nodes have changed since; start the container again"));
}

bool runtime_hook(const Voucher *voucher, bool redeems, GError **error)
{
	g_autoptr(json_t) state = document_read("-", error);

	if (!state || (redeems && !redeem_late(voucher, state, error)))
		return false;
	json_t *message = message_about("bind", voucher, json_get_text(state, "id"));

	json_object_set(message, "pid", json_object_get(state, "pid"));
	g_autoptr(json_t) result = runtime_ask(voucher->socket, message, error);

	return result;
}
