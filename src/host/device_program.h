/* The BPF programs that keep a job in and others out. Compiling one touches no kernel. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/*
 * Instructions (struct bpf_insn) that deny opening a character device of `majors` (unsigned) unless
 * it is among `nodes` (Node), and allow all else. Denying by major covers cards that arrive later.
 */
GBytes *device_program_compile(const GArray *majors, const GPtrArray *nodes);

/* Whom the fence keeps from what. */
typedef struct {
	const GArray *majors;  /* unsigned */
	const GPtrArray *open; /* Node: those behind the majors that are left alone */
	const GArray *exempt;  /* uid_t: real users who pass, besides root */
} FencePlan;

/* It lets a cgroup open one device; or with a major of 0, any. */
typedef struct {
	guint64 cgroup;
	guint32 major, minor;
} FencePass;

/*
 * The fence. `passes_fd` is a set of FencePass. If `nested`, a pass holds below its cgroup too,
 * which some kernels cannot do.
 */
GBytes *device_program_compile_fence(const FencePlan *plan, int passes_fd, bool nested);
