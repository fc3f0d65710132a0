/* The stand-in nvidia-cuda-mps-control: the daemon with -d or -f, and otherwise its front end. */
#include <stdio.h>

#include "base/file.h"
#include "base/text.h"
#include "driver.h"
#include "mps_daemon.h"

static int complain(const char *text)
{
	fprintf(stderr, "%s\n", text);
	return EXIT_FAILURE;
}

/* Its status says only whether a daemon answered. */
static int ask(const char *command)
{
	autofd int fd = mps_connect(mps_pipe_directory());

	if (fd < 0)
		return complain("Cannot find MPS control daemon process");
	mps_send(fd, json_pack("{s:o}", "command", json_text(command)));
	g_autoptr(json_t) answer = mps_receive(fd);

	fputs(json_get_text(answer, "reply") ?: "", stdout);
	return EXIT_SUCCESS;
}

static char **list_devices(void)
{
	g_autoptr(GString) all = g_string_new(NULL);

	for (unsigned i = 0; driver_spec() && i < driver_spec()->devices->len; i++) {
		const SpecDevice *device = driver_spec()->devices->pdata[i];

		if (spec_runs_on(device, "nvidia"))
			text_append_item(all, ",", "%s", device->id);
	}
	return g_strsplit(g_getenv("CUDA_VISIBLE_DEVICES") ?: all->str, ",", -1);
}

/* For as long as the process lives. */
static bool take_lock(void)
{
	g_autofree char *path = g_build_filename(mps_pipe_directory(), "control_lock", NULL);
	const int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);

	return fd >= 0 && fcntl(fd, F_SETLK, &(struct flock){ .l_type = F_WRLCK }) == 0;
}

static int be_daemon(bool forks, bool multi_user, bool v3)
{
	static Daemon daemon;
	autofd int rival = mps_connect(mps_pipe_directory());
	int ready[2];
	char word = 0;

	if (rival >= 0)
		return complain("An instance of this daemon is already running");
	if ((v3 && !driver_is_615()) || pipe(ready) < 0)
		return complain("invalid option -- 'p'");
	if (forks && fork() > 0) {
		close(ready[1]);
		return read(ready[0], &word, 1) == 1 ? EXIT_SUCCESS : complain("Cannot listen");
	}
	setsid();
	daemon = (Daemon){ multi_user,
			   v3,
			   .devices = list_devices(),
			   .listener = mps_listen(mps_pipe_directory()),
			   .defaults = { 100, json_object() },
			   .peers = g_ptr_array_new(),
			   .namespaces = g_ptr_array_new() };
	if (daemon.listener < 0 || !take_lock() || !fd_write_all(ready[1], &word, 1))
		return EXIT_FAILURE;
	daemon_log("Starting control daemon in %s", mps_pipe_directory());
	daemon_serve(&daemon);
	return EXIT_SUCCESS;
}

static bool has(char **argv, const char *flag)
{
	return g_strv_contains((const char **)argv, flag);
}

int main(int argc, char **argv)
{
	char line[4096];
	int status = EXIT_SUCCESS;

	json_init();
	if (has(argv, "-h")) {
		puts("A stand-in for NVIDIA's MPS, from gpuward-sim.\n  -d, -f, -p 3\n  -M,--multiuser-server");
		return status;
	}
	if (has(argv, "-d") || has(argv, "-f"))
		return be_daemon(has(argv, "-d"),
				 has(argv, "-M") || has(argv, "--multiuser-server"),
				 has(argv, "-p"));
	if (argc > 1) {
		g_autofree char *command = g_strjoinv(" ", argv + 1);

		return ask(command);
	}
	while (status == EXIT_SUCCESS && fgets(line, sizeof(line), stdin))
		status = ask(g_strstrip(line));
	return status;
}
