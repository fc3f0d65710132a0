#include "host/fence.h"

#include "base/file.h"
#include "host/bpf.h"

#define NAME_PREFIX "gpuward_f"

enum { MAX_PASSES = 65536 };

/* A program's name has at most 15 characters. */
static char *name_for(const char *socket_path)
{
	g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, socket_path, -1);

	return g_strdup_printf(NAME_PREFIX "%.6s", digest);
}

static bool find(int hierarchy_fd, const char *socket_path, ProgramSet *fences, GError **error)
{
	g_autofree char *name = socket_path ? name_for(socket_path) : g_strdup(NAME_PREFIX);
	ProgramSet attached = { 0 };

	if (!bpf_query(hierarchy_fd, false, &attached, error))
		return false;
	for (guint32 i = 0; i < attached.count; i++) {
		autofd int fd = bpf_open(attached.ids[i]);
		ProgramInfo info;

		if (fd < 0 || !bpf_describe(fd, &info))
			return fail_errno(error, "cannot read device filter %u", attached.ids[i]);
		if (g_str_has_prefix(info.name, name))
			fences->ids[fences->count++] = info.id;
	}
	return true;
}

static bool detach_all(int hierarchy_fd, const ProgramSet *fences, GError **error)
{
	for (guint32 i = 0; i < fences->count; i++) {
		autofd int fd = bpf_open(fences->ids[i]);

		if (fd < 0 || !bpf_detach(hierarchy_fd, fd))
			return fail_errno(error, "cannot remove device filter %u", fences->ids[i]);
	}
	return true;
}

/*
 * Where the kernel cannot replace a program, both stand for a moment, and nothing is let through.
 */
static bool put_in_place(int hierarchy_fd, const char *socket_path, int program_fd, GError **error)
{
	ProgramSet old = { 0 };

	if (!find(hierarchy_fd, socket_path, &old, error))
		return false;
	autofd int old_fd = old.count == 1 ? bpf_open(*old.ids) : -1;

	return (old_fd >= 0 && bpf_replace(hierarchy_fd, old_fd, program_fd)) ||
	       (bpf_attach(hierarchy_fd, program_fd, error) &&
		detach_all(hierarchy_fd, &old, error));
}

static int load(const Fence *fence, const char *socket_path, const FencePlan *plan)
{
	g_autoptr(GBytes) program =
		device_program_compile_fence(plan, fence->passes_fd, fence->nested);
	g_autofree char *name = name_for(socket_path);

	return bpf_load(program, name);
}

static bool fill(const Fence *fence, const GArray *passes, GError **error)
{
	if (fence->passes_fd < 0)
		return fail_errno(error, "cannot make the set of passes");
	for (unsigned i = 0; i < passes->len; i++)
		if (!fence_add_pass(fence, &g_array_index(passes, FencePass, i), error))
			return false;
	return true;
}

Fence *fence_raise(int hierarchy_fd, const char *socket_path, const FencePlan *plan,
		   const GArray *passes, GError **error)
{
	g_autoptr(Fence) fence = g_new(Fence, 1);
	ProgramInfo info;

	*fence =
		(Fence){ hierarchy_fd, bpf_set_new(sizeof(FencePass), MAX_PASSES), .nested = true };
	if (!fill(fence, passes, error))
		return NULL;
	autofd int fd = load(fence, socket_path, plan);

	if (fd < 0) {
		fence->nested = false;
		fd = load(fence, socket_path, plan);
	}
	if (fd < 0 || !bpf_describe(fd, &info)) {
		fail_errno(error, "the kernel does not take its program");
		return NULL;
	}
	fence->id = info.id;
	return put_in_place(hierarchy_fd, socket_path, fd, error) ? g_steal_pointer(&fence) : NULL;
}

void fence_free(Fence *fence)
{
	close_fd(&fence->passes_fd);
	g_free(fence);
}

bool fence_stands(const Fence *fence)
{
	ProgramSet attached = { 0 };

	return bpf_query(fence->hierarchy_fd, false, &attached, NULL) &&
	       program_set_has(&attached, fence->id);
}

bool fence_add_pass(const Fence *fence, const FencePass *pass, GError **error)
{
	return bpf_set_add(fence->passes_fd, pass) ||
	       fail_errno(error, "cannot let a cgroup through the fence");
}

void fence_remove_pass(const Fence *fence, const FencePass *pass)
{
	bpf_set_remove(fence->passes_fd, pass);
}

int fence_count(int hierarchy_fd, const char *socket_path, GError **error)
{
	ProgramSet fences = { 0 };

	return find(hierarchy_fd, socket_path, &fences, error) ? (int)fences.count : -1;
}

int fence_take_down(int hierarchy_fd, const char *socket_path, GError **error)
{
	ProgramSet fences = { 0 };

	return find(hierarchy_fd, socket_path, &fences, error) &&
			       detach_all(hierarchy_fd, &fences, error)
		       ? (int)fences.count
		       : -1;
}
