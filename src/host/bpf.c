#include "host/bpf.h"

#include <errno.h>
#include <linux/bpf.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel wants every byte of the union that a command does not use to be zero. */
#define ATTRIBUTES(name)     \
	union bpf_attr name; \
	memset(&(name), 0, sizeof(name))

static int bpf(enum bpf_cmd command, union bpf_attr *attributes)
{
	return (int)syscall(SYS_bpf, command, attributes, sizeof(*attributes));
}

int bpf_load(GBytes *instructions, const char *name)
{
	ATTRIBUTES(attributes);

	attributes.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
	attributes.insns = (uintptr_t)g_bytes_get_data(instructions, NULL);
	attributes.insn_cnt = g_bytes_get_size(instructions) / sizeof(struct bpf_insn);
	attributes.license = (uintptr_t) "Apache-2.0";
	g_strlcpy(attributes.prog_name, name, sizeof(attributes.prog_name));
	return bpf(BPF_PROG_LOAD, &attributes);
}

int bpf_open(guint32 id)
{
	ATTRIBUTES(attributes);

	attributes.prog_id = id;
	return bpf(BPF_PROG_GET_FD_BY_ID, &attributes);
}

bool bpf_describe(int program_fd, ProgramInfo *info)
{
	struct bpf_prog_info all;
	ATTRIBUTES(attributes);

	memset(&all, 0, sizeof(all));
	attributes.info.bpf_fd = program_fd;
	attributes.info.info = (uintptr_t)&all;
	attributes.info.info_len = sizeof(all);
	if (bpf(BPF_OBJ_GET_INFO_BY_FD, &attributes) < 0)
		return false;
	info->id = all.id;
	g_strlcpy(info->name, all.name, sizeof(info->name));
	return true;
}

bool bpf_query(int cgroup_fd, bool effective, ProgramSet *set, GError **error)
{
	ATTRIBUTES(attributes);

	attributes.query.target_fd = cgroup_fd;
	attributes.query.attach_type = BPF_CGROUP_DEVICE;
	attributes.query.query_flags = effective ? BPF_F_QUERY_EFFECTIVE : 0;
	attributes.query.prog_ids = (uintptr_t)set->ids;
	attributes.query.prog_cnt = BPF_MAX_IN_EFFECT;
	if (bpf(BPF_PROG_QUERY, &attributes) < 0)
		return fail_errno(error, "cannot read the cgroup's device filters");
	set->count = attributes.query.prog_cnt;
	return true;
}

bool program_set_has(const ProgramSet *set, guint32 id)
{
	for (guint32 i = 0; i < set->count; i++)
		if (set->ids[i] == id)
			return true;
	return false;
}

static bool rearrange(enum bpf_cmd command, int cgroup_fd, int program_fd, guint32 flags,
		      int old_fd)
{
	ATTRIBUTES(attributes);

	attributes.target_fd = cgroup_fd;
	attributes.attach_bpf_fd = program_fd;
	attributes.attach_type = BPF_CGROUP_DEVICE;
	attributes.attach_flags = flags;
	attributes.replace_bpf_fd = old_fd;
	return bpf(command, &attributes) == 0;
}

bool bpf_attach(int cgroup_fd, int program_fd, GError **error)
{
	return rearrange(BPF_PROG_ATTACH, cgroup_fd, program_fd, BPF_F_ALLOW_MULTI, 0) ||
	       fail_errno(error, "cannot attach a device filter%s",
			  errno == EPERM ? " (a cgroup above has one that permits no others)" : "");
}

bool bpf_replace(int cgroup_fd, int old_fd, int program_fd)
{
	return rearrange(BPF_PROG_ATTACH, cgroup_fd, program_fd, BPF_F_ALLOW_MULTI | BPF_F_REPLACE,
			 old_fd);
}

bool bpf_detach(int cgroup_fd, int program_fd)
{
	return rearrange(BPF_PROG_DETACH, cgroup_fd, program_fd, 0, 0);
}

int bpf_set_new(size_t key_size, unsigned capacity)
{
	ATTRIBUTES(attributes);

	attributes.map_type = BPF_MAP_TYPE_HASH;
	attributes.key_size = key_size;
	attributes.value_size = sizeof(guint8);
	attributes.max_entries = capacity;
	attributes.map_flags = BPF_F_NO_PREALLOC;
	return bpf(BPF_MAP_CREATE, &attributes);
}

bool bpf_set_add(int set_fd, const void *key)
{
	const guint8 present = true;
	ATTRIBUTES(attributes);

	attributes.map_fd = set_fd;
	attributes.key = (uintptr_t)key;
	attributes.value = (uintptr_t)&present;
	return bpf(BPF_MAP_UPDATE_ELEM, &attributes) == 0;
}

void bpf_set_remove(int set_fd, const void *key)
{
	ATTRIBUTES(attributes);

	attributes.map_fd = set_fd;
	attributes.key = (uintptr_t)key;
	bpf(BPF_MAP_DELETE_ELEM, &attributes);
}
