/*
 * usage: floor enter|be-moved PARENT-CGROUP COMMAND...
 *
 * The least that confining a command can cost: a cgroup, a device program, and an exec. It uses
 * libc alone, and leaves the cgroup behind. Root can enter the cgroup itself. Anyone else has to be
 * moved there by another process, for which a child stands in.
 */
#include <err.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <stdbool.h>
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

static bool move(int cgroup_fd, pid_t pid)
{
	return dprintf(openat(cgroup_fd, "cgroup.procs", O_WRONLY | O_CLOEXEC), "%d", pid) > 0;
}

static bool be_moved(int cgroup_fd)
{
	const pid_t child = fork();
	int status = 1;

	if (child == 0)
		_exit(!move(cgroup_fd, getppid()));
	return waitpid(child, &status, 0) > 0 && status == 0;
}

int main(int argc, char **argv)
{
	char path[4096];

	if (argc < 4)
		errx(2, "usage: floor enter|be-moved PARENT-CGROUP COMMAND...");
	snprintf(path, sizeof(path), "%s/%d", argv[2], getpid());
	const int cgroup_fd = mkdir(path, 0755) == 0 ? open(path, O_DIRECTORY | O_CLOEXEC) : -1;

	attach_filter(cgroup_fd);
	if (!(strcmp(argv[1], "enter") == 0 ? move(cgroup_fd, 0) : be_moved(cgroup_fd)))
		errx(1, "cannot get into %s", path);
	execv(argv[3], argv + 3);
	err(1, "cannot run %s", argv[3]);
}
