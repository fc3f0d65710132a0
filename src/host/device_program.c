#include "host/device_program.h"

#include <linux/bpf.h>
#include <sys/sysmacros.h>

#include "base/array.h"
#include "core/gpu.h"

enum { DENY, ALLOW };
enum { RESULT = BPF_REG_0, CONTEXT = BPF_REG_1, KIND, ACCESS, MAJOR, MINOR };

/* Returns the instruction's position. */
static unsigned emit(GArray *code, int operation, int target, int source, int offset, int value)
{
	const struct bpf_insn instruction = { operation, target, source, (short)offset, value };

	g_array_append_val(code, instruction);
	return code->len - 1;
}

/* A forward jump; land() gives it its target. */
static unsigned jump_if(GArray *code, int reg, int comparison, unsigned value)
{
	return emit(code, BPF_JMP | comparison | BPF_K, reg, 0, 0, (int)value);
}

static void land(GArray *code, unsigned jump)
{
	g_array_index(code, struct bpf_insn, jump).off = (short)(code->len - jump - 1);
}

static void conclude(GArray *code, int verdict)
{
	emit(code, BPF_ALU64 | BPF_MOV | BPF_K, RESULT, 0, 0, verdict);
	emit(code, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

static void conclude_unless(GArray *code, int verdict, int reg, int comparison, unsigned value)
{
	unsigned otherwise = jump_if(code, reg, comparison, value);

	conclude(code, verdict);
	land(code, otherwise);
}

static void load(GArray *code, int reg, int offset)
{
	emit(code, BPF_LDX | BPF_MEM | BPF_W, reg, CONTEXT, offset, 0);
}

/* Making a node gives no access to it, and NVIDIA's libraries make the ones they find missing. */
static void allow_all_but_opening_character_devices(GArray *code)
{
	/* access_type is the access in its upper half, and the kind of device in its lower. */
	load(code, KIND, offsetof(struct bpf_cgroup_dev_ctx, access_type));
	load(code, ACCESS, offsetof(struct bpf_cgroup_dev_ctx, access_type));
	emit(code, BPF_ALU64 | BPF_AND | BPF_K, KIND, 0, 0, 0xffff);
	emit(code, BPF_ALU64 | BPF_RSH | BPF_K, ACCESS, 0, 0, 16);
	conclude_unless(code, ALLOW, KIND, BPF_JEQ, BPF_DEVCG_DEV_CHAR);
	conclude_unless(code, ALLOW, ACCESS, BPF_JNE, BPF_DEVCG_ACC_MKNOD);
}

static void guard_major(GArray *code, unsigned guarded, const GPtrArray *nodes)
{
	unsigned other_major = jump_if(code, MAJOR, BPF_JNE, guarded);

	array_foreach(const Node, node, nodes)
		if (major(node->device) == guarded)
			conclude_unless(code, ALLOW, MINOR, BPF_JNE, minor(node->device));
	conclude(code, DENY);
	land(code, other_major);
}

GBytes *device_program_compile(const GArray *majors, const GPtrArray *nodes)
{
	g_autoptr(GArray) code = g_array_new(FALSE, FALSE, sizeof(struct bpf_insn));

	allow_all_but_opening_character_devices(code);
	load(code, MAJOR, offsetof(struct bpf_cgroup_dev_ctx, major));
	load(code, MINOR, offsetof(struct bpf_cgroup_dev_ctx, minor));
	for (unsigned i = 0; i < majors->len; i++)
		guard_major(code, g_array_index(majors, unsigned, i), nodes);
	conclude(code, ALLOW);
	return g_bytes_new(code->data, code->len * sizeof(struct bpf_insn));
}
