/* bpf(2), as far as device programs need it. What fails without an error sets errno. */
#pragma once

#include "base/error.h"

enum { BPF_MAX_IN_EFFECT = 256 };

typedef struct {
	guint32 ids[BPF_MAX_IN_EFFECT];
	guint32 count;
} ProgramSet;

typedef struct {
	guint32 id;
	char name[16];
} ProgramInfo;

/* These give a descriptor, or -1. */
int bpf_load(GBytes *instructions, const char *name);
int bpf_open(guint32 id);

bool bpf_describe(int program_fd, ProgramInfo *info);

/* A cgroup's own programs; or if `effective`, all that bind it. */
bool bpf_query(int cgroup_fd, bool effective, ProgramSet *set, GError **error);
bool program_set_has(const ProgramSet *set, guint32 id);

/* Beside the cgroup's other programs, all of which must allow an access. */
bool bpf_attach(int cgroup_fd, int program_fd, GError **error);

/* In one step, which needs Linux 5.6. */
bool bpf_replace(int cgroup_fd, int old_fd, int program_fd);
bool bpf_detach(int cgroup_fd, int program_fd);

/* A map that is used as a set of keys. */
int bpf_set_new(size_t key_size, unsigned capacity);
bool bpf_set_add(int set_fd, const void *key);
void bpf_set_remove(int set_fd, const void *key);
