/*
 * usage: floor move|clone PARENT-CGROUP COMMAND...
 *
 * The least that confining a command can cost: a cgroup, a device program, and an exec. It uses
 * libc alone, and leaves the cgroup behind. With "clone" the command is a child that is born in the
 * cgroup.
 */
#include <err.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/sched.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { GPU_MAJOR = 195 };

static void attach_filter(int cgroup_fd)
{
	const struct bpf_insn program[] = {
		{ BPF_LDX | BPF_MEM | BPF_W, BPF_REG_2, BPF_REG_1,
		  offsetof(struct bpf_cgroup_dev_ctx, major) },
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, .imm = 1 },
		{ BPF_JMP | BPF_JNE | BPF_K, BPF_REG_2, .off = 1, .imm = GPU_MAJOR },
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, .imm = 0 },
		{ BPF_JMP | BPF_EXIT },
	};
	static union bpf_attr load, attach;

	load.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
	load.insns = (uintptr_t)program;
	load.insn_cnt = sizeof(program) / sizeof(*program);
	load.license = (uintptr_t) "Apache-2.0";
	attach.target_fd = cgroup_fd;
	attach.attach_bpf_fd = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
	attach.attach_type = BPF_CGROUP_DEVICE;
	attach.attach_flags = BPF_F_ALLOW_MULTI;
	if (syscall(SYS_bpf, BPF_PROG_ATTACH, &attach, sizeof(attach)) < 0)
		err(1, "cannot attach the filter");
}

int main(int argc, char **argv)
{
	char path[4096];
	int status = 1;

	if (argc < 4)
		errx(2, "usage: floor move|clone PARENT-CGROUP COMMAND...");
	snprintf(path, sizeof(path), "%s/%d", argv[2], getpid());
	const int cgroup_fd = mkdir(path, 0755) == 0 ? open(path, O_DIRECTORY | O_CLOEXEC) : -1;
	struct clone_args birth = { CLONE_INTO_CGROUP, .exit_signal = SIGCHLD,
				    .cgroup = cgroup_fd };

	attach_filter(cgroup_fd);
	if (strcmp(argv[1], "clone") == 0) {
		if (syscall(SYS_clone3, &birth, sizeof(birth)) != 0)
			return wait(&status) < 0 || status != 0;
	} else if (write(openat(cgroup_fd, "cgroup.procs", O_WRONLY | O_CLOEXEC), "0", 1) < 0) {
		err(1, "cannot enter %s", path);
	}
	execv(argv[3], argv + 3);
	err(1, "cannot run %s", argv[3]);
}
