#include "daemon/shelter.h"

#include <sys/stat.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "host/mps/mps.h"

/* An administrator's server opens all the GPUs that it has, leased or not. */
static GPtrArray *list_nodes(const Inventory *inventory, const Seat *seat, const GPtrArray *leases)
{
	GPtrArray *nodes = g_ptr_array_new();

	array_foreach(const Gpu, gpu, inventory->gpus) {
		bool served = gpu->mps_daemon &&
			      text_same(gpu->mps_daemon->pipe_directory, seat->pipe_directory);

		array_foreach(const Lease, lease, leases)
			served |= lease_covers(lease, gpu);
		if (served)
			nodes_add(nodes, gpu->nodes);
	}
	return nodes;
}

/* `around` is where the control daemon is, or will be started from. */
static Cgroup *find_or_make(const Broker *broker, const Seat *seat, const char *around,
			    GError **error)
{
	g_autofree char *digest =
		g_compute_checksum_for_string(G_CHECKSUM_SHA256, seat->pipe_directory, -1);
	g_autofree char *name = g_strdup_printf("/gpuward.mps-%.12s", digest);
	g_autofree char *path = g_str_has_suffix(around, name)
					? g_strdup(around)
					: g_build_filename(around, name, NULL);
	g_autoptr(Cgroup) found = cgroup_open(broker->hierarchy_fd, path);
	struct stat facts;

	if (found && fstat(found->fd, &facts) == 0 && facts.st_uid == geteuid())
		return g_steal_pointer(&found);
	return cgroup_create(broker->hierarchy_fd, path, error);
}

static bool move_with_servers(const Cgroup *shelter, const Process *daemon, GError **error)
{
	if (!cgroup_admit(shelter, daemon, error))
		return false;
	g_autoptr(GPtrArray) servers = process_children(daemon);

	array_foreach(const Process, server, servers)
		cgroup_admit(shelter, server, NULL);
	return true;
}

void shelter_keep(const Broker *broker, const Seat *seat, const GPtrArray *leases, Cgroup **shelter)
{
	if (!gate_is_wanted(broker->gate))
		return;
	const pid_t pid = mps_listener(seat->pipe_directory, seat->socket).pid;
	g_autoptr(Process) process = pid || seat->home ? process_open(pid ?: getpid(), NULL) : NULL;
	g_autofree char *around = process ? process_cgroup(process) : NULL;
	g_autoptr(GPtrArray) nodes = list_nodes(broker->pool->inventory, seat, leases);
	g_autoptr(GError) error = NULL;

	if (!around)
		return;
	Cgroup *made = find_or_make(broker, seat, around, &error);

	if (made && *shelter && (*shelter)->id != made->id)
		shelter_abandon(broker, shelter);
	if (made) {
		g_clear_pointer(shelter, cgroup_free);
		*shelter = made;
	}
	if (!made || !gate_admit(broker->gate, made->id, nodes, &error) ||
	    (pid && !cgroup_contains(made, around) && !move_with_servers(made, process, &error)))
		say("the fence keeps the MPS daemon in %s from its GPUs: %s", seat->pipe_directory,
		    error->message);
}

bool shelter_enter(const Cgroup *shelter, GError **error)
{
	autofd int hierarchy_fd = cgroup_open_hierarchy(error);
	g_autoptr(Cgroup) own = hierarchy_fd < 0 ? NULL : cgroup_open(hierarchy_fd, shelter->path);
	g_autoptr(Process) self = own ? process_open(getpid(), error) : NULL;

	return self && cgroup_admit(own, self, error);
}

void shelter_abandon(const Broker *broker, Cgroup **shelter)
{
	if (!*shelter)
		return;
	gate_dismiss(broker->gate, (*shelter)->id);
	cgroup_remove_if_empty(*shelter);
	g_clear_pointer(shelter, cgroup_free);
}
