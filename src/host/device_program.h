/* The BPF program that keeps a cgroup to its own GPUs. Compiling it touches no kernel. */
#pragma once

#include <glib.h>

/*
 * Instructions (struct bpf_insn) that deny opening a character device of `majors` (unsigned) unless
 * it is among `nodes` (Node), and allow all else. Denying by major covers cards that arrive later.
 */
GBytes *device_program_compile(const GArray *majors, const GPtrArray *nodes);
