#include "host/device_program.h"

#include <linux/bpf.h>
#include <sys/sysmacros.h>

#include "base/array.h"
#include "core/gpu.h"

enum { DENY, ALLOW };
enum { RESULT = BPF_REG_0, CONTEXT = BPF_REG_1, KIND, ACCESS };
enum { FIRST_ARGUMENT = BPF_REG_1, SECOND_ARGUMENT };
enum { MAJOR = BPF_REG_6, MINOR, LEVEL, STACK = BPF_REG_10 }; /* a call leaves these alone */
enum { DEEPEST_PASS = 64 };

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

static GArray *begin(void)
{
	GArray *code = g_array_new(FALSE, FALSE, sizeof(struct bpf_insn));

	allow_all_but_opening_character_devices(code);
	load(code, MAJOR, offsetof(struct bpf_cgroup_dev_ctx, major));
	load(code, MINOR, offsetof(struct bpf_cgroup_dev_ctx, minor));
	return code;
}

/* What comes next is reached only for another node of one of the majors. */
static void allow_all_but(GArray *code, const GArray *majors, const GPtrArray *nodes)
{
	g_autofree unsigned *guarded = g_new(unsigned, majors->len);

	for (unsigned i = 0; i < majors->len; i++) {
		const unsigned number = g_array_index(majors, unsigned, i);
		const unsigned other_major = jump_if(code, MAJOR, BPF_JNE, number);

		array_foreach(const Node, node, nodes)
			if (major(node->device) == number)
				conclude_unless(code, ALLOW, MINOR, BPF_JNE, minor(node->device));
		guarded[i] = emit(code, BPF_JMP | BPF_JA, 0, 0, 0, 0);
		land(code, other_major);
	}
	conclude(code, ALLOW);
	for (unsigned i = 0; i < majors->len; i++)
		land(code, guarded[i]);
}

static GBytes *finish(const GArray *code)
{
	return g_bytes_new(code->data, code->len * sizeof(struct bpf_insn));
}

/* The kernel refuses instructions that nothing leads to, as the denial is with no majors. */
GBytes *device_program_compile(const GArray *majors, const GPtrArray *nodes)
{
	g_autoptr(GArray) code = begin();

	allow_all_but(code, majors, nodes);
	if (majors->len > 0)
		conclude(code, DENY);
	return finish(code);
}

static void call(GArray *code, int helper)
{
	emit(code, BPF_JMP | BPF_CALL, 0, 0, 0, helper);
}

/* The uid is the lower half of the result. */
static void allow_users(GArray *code, const GArray *exempt)
{
	call(code, BPF_FUNC_get_current_uid_gid);
	for (unsigned i = 0; i <= exempt->len; i++) {
		const uid_t uid = i < exempt->len ? g_array_index(exempt, uid_t, i) : 0;
		const unsigned other =
			emit(code, BPF_JMP32 | BPF_JNE | BPF_K, RESULT, 0, 0, (int)uid);

		conclude(code, ALLOW);
		land(code, other);
	}
}

/* The pass that is looked for lies at the top of the stack. */
#define IN_PASS(member) ((int)offsetof(FencePass, member) - (int)sizeof(FencePass))

// NOLINTBEGIN(misc-redundant-expression): several of BPF's flags are 0
static void allow_if_listed(GArray *code, int passes_fd)
{
	/* This takes two instructions, for the two halves of its value. */
	emit(code, BPF_LD | BPF_DW | BPF_IMM, FIRST_ARGUMENT, BPF_PSEUDO_MAP_FD, 0, passes_fd);
	emit(code, 0, 0, 0, 0, 0);
	emit(code, BPF_ALU64 | BPF_MOV | BPF_X, SECOND_ARGUMENT, STACK, 0, 0);
	emit(code, BPF_ALU64 | BPF_ADD | BPF_K, SECOND_ARGUMENT, 0, 0, IN_PASS(cgroup));
	call(code, BPF_FUNC_map_lookup_elem);
	conclude_unless(code, ALLOW, RESULT, BPF_JEQ, 0);
}

/* The cgroup is the result of the last call. */
static void allow_if_it_has_a_pass(GArray *code, int passes_fd)
{
	emit(code, BPF_STX | BPF_MEM | BPF_DW, STACK, RESULT, IN_PASS(cgroup), 0);
	emit(code, BPF_ST | BPF_MEM | BPF_DW, STACK, 0, IN_PASS(major), 0);
	allow_if_listed(code, passes_fd);
	emit(code, BPF_STX | BPF_MEM | BPF_W, STACK, MAJOR, IN_PASS(major), 0);
	emit(code, BPF_STX | BPF_MEM | BPF_W, STACK, MINOR, IN_PASS(minor), 0);
	allow_if_listed(code, passes_fd);
}

static void allow_if_an_ancestor_has(GArray *code, int passes_fd)
{
	const unsigned again = emit(code, BPF_ALU64 | BPF_MOV | BPF_K, LEVEL, 0, 0, 0) + 1;

	emit(code, BPF_ALU64 | BPF_MOV | BPF_X, FIRST_ARGUMENT, LEVEL, 0, 0);
	call(code, BPF_FUNC_get_current_ancestor_cgroup_id);
	conclude_unless(code, DENY, RESULT, BPF_JNE, 0);
	allow_if_it_has_a_pass(code, passes_fd);
	emit(code, BPF_ALU64 | BPF_ADD | BPF_K, LEVEL, 0, 0, 1);
	emit(code, BPF_JMP | BPF_JLT | BPF_K, LEVEL, 0, (int)again - (int)code->len - 1,
	     DEEPEST_PASS);
}
// NOLINTEND(misc-redundant-expression)

GBytes *device_program_compile_fence(const FencePlan *plan, int passes_fd, bool nested)
{
	g_autoptr(GArray) code = begin();

	allow_all_but(code, plan->majors, plan->open);
	allow_users(code, plan->exempt);
	call(code, BPF_FUNC_get_current_cgroup_id);
	allow_if_it_has_a_pass(code, passes_fd);
	if (nested)
		allow_if_an_ancestor_has(code, passes_fd);
	conclude(code, DENY);
	return finish(code);
}
