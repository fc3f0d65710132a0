/* Whether Podman and Docker can reach gpuward-runtime. */
#include <signal.h>
#include <sys/prctl.h>

#include "base/exec.h"
#include "base/file.h"
#include "doctor/check.h"
#include "doctor/inquiry.h"
#include "doctor/service.h"
#include "oci/dockerd.h"
#include "oci/document.h"
#include "oci/invocation.h"
#include "wire/protocol.h"

#define DOCKER_CONFIG "/etc/docker/daemon.json"
#define DOCKER_SOCKET "unix:///var/run/docker.sock"

/* Whether gpuward-runtime has a runtime to pass its calls on to. */
static bool check_real_runtime(Verdict *verdict)
{
	g_autofree char *real = invocation_usual_runtime();

	if (!real)
		verdict_find(
			verdict, AILMENT(ERROR, "runc-missing"), cure("sudo apt-get install runc"),
			"there is neither runc nor crun, one of which " RUNTIME_PROGRAM " needs");
	return real;
}

/* Podman is not run, since even `podman info` makes its storage. */
void check_podman(const Chart *chart, Verdict *verdict)
{
	g_autofree char *runtime = path_beside_program(RUNTIME_PROGRAM);

	if (!service_is_installed("podman"))
		return;
	if (access(runtime, X_OK) < 0)
		verdict_find(verdict, AILMENT(ERROR, "runtime-missing"),
			     cure("sudo meson install -C build"),
			     "there is no %s, which belongs beside gpuward; install gpuward again",
			     runtime);
	else if (check_real_runtime(verdict))
		verdict_say(verdict, "it needs no set-up, and " RUNTIME_PROGRAM " is in place");
}

static void die_with_parent(void *unused)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
}

/* The socket is named, so that no context or variable leads to another host. */
static json_t *ask_docker(const Host *host, const void *unused)
{
	g_autofree char *program = exec_find("docker", USUAL_PATH), *output = NULL;
	const char *command[] = { program ?: "docker", "--host",     DOCKER_SOCKET, "info",
				  "--format",	       "{{json .}}", NULL };

	g_unsetenv("DOCKER_CONTEXT");
	g_spawn_sync(NULL, (char **)command, NULL, G_SPAWN_STDERR_TO_DEV_NULL, die_with_parent,
		     NULL, &output, NULL, NULL, NULL);
	g_autoptr(json_t) info = document_parse(output ?: "", NULL);

	return json_pack("{s:O*, s:O*, s:O*}", "Runtimes", json_object_get(info, "Runtimes"),
			 "DefaultRuntime", json_object_get(info, "DefaultRuntime"), "CDISpecDirs",
			 json_object_get(info, "CDISpecDirs"));
}

typedef struct {
	const Service *process;
	const char *config;
	const json_t *planned; /* its runtimes as its files have them, or NULL */
	const json_t *actual;  /* as it tells them, or NULL */
} Docker;

static char *edit_config(const Docker *docker, const char *verb)
{
	return cure("sudoedit %s && sudo systemctl %s docker", docker->config, verb);
}

static void report_no_runtime(const Docker *docker, Verdict *verdict)
{
	g_autofree char *program = path_beside_program(RUNTIME_PROGRAM);
	g_autoptr(json_t) wanted =
		json_pack("{s:{s:{s:o}}}", "runtimes", "gpuward", "path", json_text(program));
	g_autofree char *lines = json_dumps(wanted, 0),
			*directory = g_path_get_dirname(docker->config);
	char *command =
		access(docker->config, F_OK) == 0
			? edit_config(docker, "reload")
			: cure("sudo mkdir -p %s && echo %s | sudo tee %s && sudo systemctl reload docker",
			       directory, lines, docker->config);
	const bool cdi = json_array_size(json_object_get(docker->actual, "CDISpecDirs")) > 0;

	verdict_find(verdict,
		     cdi	      ? AILMENT(NOTE, "docker-cdi-only")
		     : docker->actual ? AILMENT(ERROR, "docker-runtime-missing")
				      : AILMENT(WARNING, "docker-runtime-missing"),
		     command, "Docker lacks our runtime, %s; it needs %s",
		     cdi	      ? "so GPUs come through CDI, which can do less"
		     : docker->actual ? "and CDI too, so its containers get no GPUs"
				      : "so its containers get GPUs only if it has CDI",
		     lines);
}

static void check_runtimes(const Docker *docker, Verdict *verdict)
{
	const json_t *info = docker->actual ?: docker->planned;
	const char *name = dockerd_our_runtime(info);
	const char *path = json_get_text(
		json_object_get(json_object_get(info, "Runtimes"), name ?: ""), "path");

	if (!name && dockerd_our_runtime(docker->planned))
		verdict_find(verdict, AILMENT(ERROR, "docker-not-reloaded"),
			     cure("sudo systemctl reload docker"),
			     "%s has our runtime, and Docker has not read that yet",
			     docker->config);
	else if (!name)
		report_no_runtime(docker, verdict);
	else if (path_is_closed(path))
		verdict_skip(verdict, "Docker's runtime: you may not read %s", path);
	else if (!service_is_installed(path))
		verdict_find(verdict, AILMENT(ERROR, "docker-runtime-wrong"),
			     edit_config(docker, "reload"),
			     "Docker's runtime %s is %s, and there is no such program", name, path);
	else if (check_real_runtime(verdict))
		verdict_say(verdict, "it has our runtime, as %s", name);
	if (dockerd_warning(info))
		verdict_find(
			verdict, AILMENT(WARNING, "docker-default-nvidia"),
			edit_config(docker, "restart"),
			"Docker's default runtime is nvidia, so any image can take every GPU with no lease; remove \"default-runtime\"");
}

static void examine_dockerd(const Chart *chart, Docker *docker, Verdict *verdict)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(json_t) planned = dockerd_read(NULL);
	g_autoptr(json_t) actual = inquiry_finish(
		inquiry_start(chart->host, ask_docker, NULL, INQUIRY_PATIENCE), &error);

	docker->planned = path_is_closed(docker->config) ? NULL : planned;
	docker->actual = json_object_size(json_object_get(actual, "Runtimes")) > 0 ? actual : NULL;
	if (error)
		verdict_find(verdict, AILMENT(WARNING, "docker-silent"),
			     cure("sudo systemctl restart docker"),
			     "Docker, process %d, was asked for its runtimes, and %s",
			     docker->process->pid, error->message);
	else if (!docker->actual)
		verdict_skip(verdict,
			     "what Docker has loaded: it does not tell you at " DOCKER_SOCKET);
	if (docker->planned || docker->actual)
		check_runtimes(docker, verdict);
}

/* One that does not run is not asked, since systemd would start it. */
void check_docker(const Chart *chart, Verdict *verdict)
{
	g_autoptr(Service) process = service_find("dockerd", NULL, true);
	g_autofree char *config =
		service_path(process, service_value(process, "config-file") ?: DOCKER_CONFIG);
	Docker docker = { process, config };

	if (!process && !service_is_installed("dockerd"))
		return;
	g_autofree char *text = file_read(AT_FDCWD, config);
	g_autoptr(GError) error = NULL;

	if (text && *text)
		json_decref(document_parse(text, &error));
	if (error)
		verdict_find(verdict, AILMENT(ERROR, "docker-config-invalid"),
			     edit_config(&docker, "reload-or-restart"), "%s: %s", config,
			     error->message);
	else if (process)
		examine_dockerd(chart, &docker, verdict);
	else
		verdict_skip(verdict, "Docker's runtimes: root's dockerd is not running");
}
