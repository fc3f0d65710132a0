/* What follows a container's start: `exec` and `update`. */
#include <sys/mman.h>

#include "base/file.h"
#include "base/text.h"
#include "host/process.h"
#include "oci/document.h"
#include "oci/env.h"
#include "oci/runtime.h"
#include "wire/protocol.h"

#define NOTE "gpuward.json"

static void add_displaced(json_t *env, json_t *names, json_t *displaced)
{
	json_each(name, names) {
		const char *entry = env_find(env, json_string_value(name) ?: "");

		if (entry)
			json_array_append_new(displaced, json_string(entry));
	}
}

bool runtime_leave_note(const Bundle *bundle, const Voucher *voucher, const json_t *grant,
			GError **error)
{
	g_autofree char *path = g_build_filename(bundle->directory, NOTE, NULL);
	json_t *env = json_object_get(json_object_get(bundle->config, "process"), "env");
	const json_t *edits = json_object_get(grant, "edits");

	if (!grant)
		return access(path, F_OK) < 0 || unlink(path) == 0 ||
		       fail_errno(error, "cannot remove %s", path);
	json_t *displaced = json_array();
	g_autoptr(json_t) note =
		json_pack("{s:o, s:o, s:O?, s:O?, s:o}", "socket", json_text(voucher->socket),
			  "lease", json_text(json_get_text(json_object_get(grant, "lease"), "id")),
			  "env", json_object_get(edits, "env"), "nodes",
			  json_object_get(edits, "deviceNodes"), "displaced", displaced);

	add_displaced(env, json_object_get(edits, "env"), displaced);
	add_displaced(env, json_object_get(grant, "unset"), displaced);
	return document_write(path, note, error);
}

/* NULL for a container with no lease. */
static json_t *read_note(const json_t *state)
{
	const char *bundle = json_get_text(state, "bundle");
	g_autofree char *path = bundle ? g_build_filename(bundle, NOTE, NULL) : NULL;

	return path ? document_read(path, NULL) : NULL;
}

/* What was given to this very `exec` stays. */
static void set_variables(json_t *process, const json_t *note)
{
	json_t *env = json_object_get(process, "env");

	json_each(entry, json_object_get(note, "displaced"))
		if (text_same(env_find(env, json_string_value(entry) ?: ""),
			      json_string_value(entry)))
			env_remove(env, json_string_value(entry));
	json_each(entry, json_object_get(note, "env"))
		if (!env_find(env, json_string_value(entry) ?: ""))
			json_append_to(process, "env", json_incref(entry));
}

/* The engine gave it none, so the real runtime would leave the new process outside. */
static bool is_in_our_cgroup(const json_t *state, const json_t *note)
{
	g_autoptr(Process) first = process_open((pid_t)json_get_number(state, "pid"), NULL);
	g_autofree char *cgroup = first ? process_cgroup(first) : NULL;
	g_autofree char *name = g_strconcat("/gpuward-", json_get_text(note, "lease"), "-", NULL);

	return cgroup && strstr(cgroup, name);
}

/* In most containers the daemon has nothing to do for a new process, and need not be running. */
static bool enter(const json_t *state, const json_t *note, const json_t *process, GError **error)
{
	g_autoptr(Bundle) bundle = bundle_open(json_get_text(state, "bundle"), error);

	if (!bundle)
		return false;
	const uid_t uid = bundle_process_uid(bundle, process);
	const bool stranger =
		bundle_borrows_nodes(bundle) &&
		uid != bundle_process_uid(bundle, json_object_get(bundle->config, "process"));
	const bool outside = is_in_our_cgroup(state, note);

	if (!stranger && !outside)
		return true;
	json_t *message = protocol_message("enter");

	json_object_update_new(message, json_pack("{s:O?, s:o, s:b}", "lease",
						  json_object_get(note, "lease"), "uid",
						  stranger ? json_integer(uid) : json_null(),
						  "confine", outside));
	g_autoptr(json_t) result = runtime_ask(json_get_text(note, "socket"), message, error);

	return result;
}

/* Without --process, the real runtime takes the variables from config.json. */
bool runtime_exec(const Invocation *call, GError **error)
{
	const char *path = invocation_option(call, "--process", "-p");
	g_autoptr(json_t) state = path ? invocation_state(call) : NULL, note = read_note(state);

	if (!note)
		return true;
	g_autoptr(json_t) process = document_read(path, error);

	if (!process)
		return false;
	set_variables(process, note);
	return enter(state, note, process, error) && document_write(path, process, error);
}

static bool put_on_input(const json_t *document, GError **error)
{
	g_autofree char *text = document_format(document);
	autofd int fd = memfd_create("resources", MFD_CLOEXEC);

	return (fd >= 0 && fd_write_all(fd, text, strlen(text)) && lseek(fd, 0, SEEK_SET) == 0 &&
		dup2(fd, STDIN_FILENO) >= 0) ||
	       fail_errno(error, "cannot pass the resources on");
}

/* With no rules for devices, the real runtime keeps those that the container has. */
bool runtime_update(const Invocation *call, GError **error)
{
	const char *path = invocation_option(call, "--resources", "-r");
	g_autoptr(json_t) state = path ? invocation_state(call) : NULL, note = read_note(state);

	if (!path || !note)
		return true;
	g_autoptr(json_t) resources = document_read(path, error);
	json_t *rules = json_object_get(resources, "devices");

	if (!resources)
		return false;
	if (json_array_size(rules) > 0)
		json_each(node, json_object_get(note, "nodes"))
			json_array_append_new(rules, bundle_rule_for(node));
	return g_str_equal(path, "-") ? put_on_input(resources, error)
				      : document_write(path, resources, error);
}
