#include "host/device_filter.h"

#include <sys/resource.h>

#include "base/file.h"
#include "host/bpf.h"
#include "host/device_program.h"

#define PROGRAM_NAME "gpuward_lease"

enum { MAX_LOADED = 64 };

struct DeviceFilters {
	GHashTable *loaded; /* GBytes to Loaded */
};

typedef struct {
	int fd;
	guint32 id;
} Loaded;

static void loaded_free(void *loaded)
{
	close_fd(&((Loaded *)loaded)->fd);
	g_free(loaded);
}

static const Loaded *find_or_load(DeviceFilters *filters, GBytes *program, GError **error)
{
	Loaded *loaded = g_hash_table_lookup(filters->loaded, program);

	if (loaded)
		return loaded;
	autofd int fd = bpf_load(program, PROGRAM_NAME);
	ProgramInfo info;

	if (fd < 0 || !bpf_describe(fd, &info)) {
		fail_errno(error, "cannot load a device filter");
		return NULL;
	}
	if (g_hash_table_size(filters->loaded) == MAX_LOADED)
		g_hash_table_remove_all(filters->loaded);
	loaded = g_new(Loaded, 1);
	*loaded = (Loaded){ .fd = take_fd(&fd), .id = info.id };
	g_hash_table_insert(filters->loaded, g_bytes_ref(program), loaded);
	return loaded;
}

DeviceFilters *device_filters_new(GError **error)
{
	g_autoptr(GArray) no_majors = g_array_new(FALSE, FALSE, sizeof(unsigned));
	g_autoptr(GBytes) trial = device_program_compile(no_majors, NULL);
	DeviceFilters *filters = g_new(DeviceFilters, 1);

	/* Before Linux 5.11 programs count as locked memory. Later, root may be refused this. */
	setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY });
	filters->loaded = g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
						(GDestroyNotify)g_bytes_unref, loaded_free);
	if (!find_or_load(filters, trial, error))
		g_clear_pointer(&filters, device_filters_free);
	return filters;
}

void device_filters_free(DeviceFilters *filters)
{
	g_hash_table_unref(filters->loaded);
	g_free(filters);
}

static bool attach_by_id(int cgroup_fd, guint32 id, GError **error)
{
	autofd int fd = bpf_open(id);

	return fd >= 0 ? bpf_attach(cgroup_fd, fd, error)
		       : fail_errno(error, "cannot keep the caller's device filter %u", id);
}

bool device_filter_attach(DeviceFilters *filters, int cgroup_fd, GBytes *program, GError **error)
{
	const Loaded *ours = find_or_load(filters, program, error);
	ProgramSet before = { 0 }, after = { 0 };

	if (!ours || !bpf_query(cgroup_fd, true, &before, error) ||
	    !bpf_attach(cgroup_fd, ours->fd, error) || !bpf_query(cgroup_fd, true, &after, error))
		return false;

	/* Ours displaces a program that is attached above with ALLOW_OVERRIDE. Bring it back. */
	for (guint32 i = 0; i < before.count; i++)
		if (!program_set_has(&after, before.ids[i]) &&
		    !attach_by_id(cgroup_fd, before.ids[i], error))
			return false;
	return program_set_has(&after, ours->id) ||
	       fail(error, ERROR_FAILED,
		    "the kernel does not report the device filter as in effect");
}

static bool detach_if_ours(int cgroup_fd, guint32 id, GError **error)
{
	autofd int fd = bpf_open(id);
	ProgramInfo info;

	return (fd >= 0 && bpf_describe(fd, &info) &&
		(!g_str_equal(info.name, PROGRAM_NAME) || bpf_detach(cgroup_fd, fd))) ||
	       fail_errno(error, "cannot remove device filter %u", id);
}

bool device_filter_replace(DeviceFilters *filters, int cgroup_fd, GBytes *program, GError **error)
{
	const Loaded *ours = find_or_load(filters, program, error);
	ProgramSet attached = { 0 };

	if (!ours || !bpf_query(cgroup_fd, false, &attached, error) ||
	    (!program_set_has(&attached, ours->id) &&
	     !device_filter_attach(filters, cgroup_fd, program, error)))
		return false;
	for (guint32 i = 0; i < attached.count; i++)
		if (attached.ids[i] != ours->id &&
		    !detach_if_ours(cgroup_fd, attached.ids[i], error))
			return false;
	return true;
}

bool device_filter_is_attached(int cgroup_fd)
{
	ProgramSet attached = { 0 };

	bpf_query(cgroup_fd, false, &attached, NULL);
	for (guint32 i = 0; i < attached.count; i++) {
		autofd int fd = bpf_open(attached.ids[i]);
		ProgramInfo info;

		if (bpf_describe(fd, &info) && g_str_equal(info.name, PROGRAM_NAME))
			return true;
	}
	return false;
}
