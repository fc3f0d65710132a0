#include "cli/lockout.h"

#include <unistd.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/local.h"
#include "host/people.h"
#include "host/process.h"
#include "host/uses.h"

static G_GNUC_PRINTF(2, 3) void add(json_t *warnings, const char *format, ...)
{
	json_array_append_new(warnings, json_text_take(FORMAT_ARGUMENTS(format)));
}

/* A timed lease counts its user's processes, and the fence lets only its jobs through. */
static bool has_pass(const json_t *status, const char *id)
{
	json_each(lease, json_object_get(status, "leases"))
		if (text_same(json_get_text(lease, "id"), id))
			return !text_same(json_get_text(lease, "holder"), "timed");
	return false;
}

/* A daemon knows best. Without one, a job's cgroup still tells. */
static bool would_pass(const json_t *status, const Process *process)
{
	json_each(gpu, json_object_get(status, "gpus"))
		json_each(known, json_object_get(gpu, "processes"))
			if (json_get_number(known, "pid") == process->id.pid &&
			    has_pass(status, json_get_text(known, "lease")))
				return true;
	g_autofree char *cgroup = process_cgroup(process);

	return process_is_mps_server(process) ||
	       g_regex_match_simple("/gpuward-\\d+-", cgroup ?: "", 0, 0);
}

static void warn_of_processes(const Policy *policy, const Host *host, const GPtrArray *gpus,
			      People *people, json_t *warnings)
{
	g_autoptr(json_t) found = uses_find_open(host, gpus, NULL), status = local_status();
	g_autoptr(GHashTable) named = g_hash_table_new(NULL, NULL);

	array_foreach(const Gpu, gpu, gpus) {
		json_each(use, json_object_get(found, gpu->id)) {
			g_autoptr(Process) process =
				process_open((pid_t)json_get_number(use, "pid"), NULL);
			g_autofree char *name = process ? process_name(process) : NULL;

			if (!name || !g_hash_table_add(named, GINT_TO_POINTER(process->id.pid)))
				continue;
			g_autoptr(Person) user = people_by_uid(people, process_uid(process), false);

			if (!policy_exempts(policy, user) && !would_pass(status, process))
				add(warnings,
				    "the fence would lock out %s (process %d of %s), which has GPU %u open outside a job; add its user to 'exempt-users', or its GPU to 'ignored-gpus'",
				    name, process->id.pid, user->name, gpu->index);
		}
	}
}

static bool has_screen(const Host *host, const Gpu *gpu)
{
	g_autoptr(GPtrArray) names = dir_list(host->fd, "sys/class/drm");

	array_foreach(const char, name, names) {
		g_autofree char *card =
			g_strdup_printf("/dev/dri/%.*s", (int)strcspn(name, "-"), name);
		g_autofree char *path = g_build_filename("sys/class/drm", name, "status", NULL);
		g_autofree char *state =
			nodes_have(gpu->nodes, card) ? file_read(host->fd, path) : NULL;

		if (text_same(state, "connected"))
			return true;
	}
	return false;
}

void lockout_warn(const Policy *policy, const Inventory *inventory, json_t *warnings)
{
	g_autoptr(Host) host = policy->fence.enabled ? host_open(NULL, NULL) : NULL;
	g_autoptr(GPtrArray) managed = g_ptr_array_new();
	g_autoptr(People) people = people_new();

	if (!host)
		return;
	array_foreach(const char, name, policy->fence.exempt_users) {
		g_autoptr(Person) user = people_by_name_or_number(people, name);

		if (user->uid == NO_ACCOUNT)
			add(warnings, "'exempt-users' names %s, who has no account here", name);
	}
	array_foreach(Gpu, gpu, inventory->gpus)
		if (!gpu->ignored)
			g_ptr_array_add(managed, gpu);
	array_foreach(const Gpu, gpu, managed)
		if (has_screen(host, gpu))
			add(warnings,
			    "GPU %u has a screen, and the fence would lock out a desktop on it; 'ignored-gpus' leaves it alone",
			    gpu->index);
	warn_of_processes(policy, host, managed, people, warnings);
	if (geteuid() != 0)
		add(warnings, "only root can see all that the fence would lock out");
}
