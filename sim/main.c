/* gpuward-sim: runs a command on a simulated host. */
#include <stdio.h>

#include "base/array.h"
#include "base/exec.h"
#include "base/file.h"
#include "base/options.h"
#include "base/text.h"
#include "children.h"
#include "host/cgroup.h"
#include "host/fence.h"
#include "image.h"
#include "stage.h"
#include "tree.h"

#define NVML_LIBRARY "libnvidia-ml.so.1"
#define HOST_SUFFIX ".json"

static const Usage usage = {
	.synopsis = "gpuward-sim [OPTION...] HOST -- COMMAND [ARGUMENT...]",
	.description =
		"Run COMMAND on a host whose GPUs are simulated, with a daemon of its own.\n"
		"HOST is a name from --list, a description, or what 'gpuward capture' wrote.\n"
		"As root, the kernel's confinement is real; the GPUs compute nothing.\n"
		"Exits with COMMAND's status, or 125.",
	.examples = "  gpuward-sim two-m60 -- gpuward list\n"
		    "  sudo gpuward-sim eight-shuffled -- bash",
	.wraps_command = true,
};

typedef struct {
	const char *list, *dir, *policy, *hostname, *no_daemon;
} Arguments;

/* The stand-in library and the built-in hosts: in the build directory, or else as installed. */
static char *find_resources(void)
{
	g_autofree char *built = path_beside_program("sim");
	g_autofree char *library = g_build_filename(built, NVML_LIBRARY, NULL);

	return access(library, F_OK) == 0 ? g_steal_pointer(&built)
					  : path_beside_program(INSTALLED_RESOURCES);
}

static bool list_hosts(const char *resources, GError **error)
{
	g_autoptr(GPtrArray) names = dir_list(AT_FDCWD, resources);

	array_foreach(const char, name, names) {
		if (!g_str_has_suffix(name, HOST_SUFFIX))
			continue;
		g_autofree char *path = g_build_filename(resources, name, NULL);
		g_autoptr(json_t) document = image_read_document(path, error);

		if (!document)
			return false;
		printf("%-16.*s %s\n", (int)(strlen(name) - strlen(HOST_SUFFIX)), name,
		       json_get_text(document, "description") ?: "");
	}
	return true;
}

static json_t *load_host(const char *resources, const char *host, GError **error)
{
	g_autofree char *built_in = g_strconcat(resources, "/", host, HOST_SUFFIX, NULL);

	if (!strchr(host, '/') && access(built_in, F_OK) == 0)
		return image_read_document(built_in, error);
	if (access(host, F_OK) == 0)
		return image_read_document(host, error);
	fail(error, ERROR_FAILED, "'%s' is no file and no built-in host; see 'gpuward-sim --list'",
	     host);
	return NULL;
}

static void put_first(const char *variable, const char *directory)
{
	const char *old = g_getenv(variable);
	g_autofree char *value = g_strjoin(":", directory, old && *old ? old : NULL, NULL);

	g_setenv(variable, value, TRUE);
}

static void set_environment(const char *root, const char *socket_path, const char *resources)
{
	g_autofree char *programs = path_beside_program(".");
	g_autofree char *file = g_build_filename(root, TREE_HOST_FILE, NULL);

	g_setenv("GPUWARD_ROOT", root, TRUE);
	g_setenv("GPUWARD_SOCKET", socket_path, TRUE);
	g_setenv(IMAGE_VARIABLE, file, TRUE);
	put_first("LD_LIBRARY_PATH", resources);
	put_first("PATH", resources);
	put_first("PATH", programs);
}

/* The real host's policy is not for a simulated one. */
static bool set_policy(const Arguments *arguments, const char *root, GError **error)
{
	g_autofree char *policy = g_canonicalize_filename(arguments->policy ?: "policy.yaml",
							  arguments->policy ? NULL : root);
	g_autofree char *hostname = g_build_filename(root, "proc/sys/kernel/hostname", NULL);

	if (arguments->policy && access(policy, R_OK) < 0)
		return fail_errno(error, "cannot read %s", arguments->policy);
	g_setenv("GPUWARD_POLICY", policy, TRUE);
	return !arguments->hostname ||
	       g_file_set_contents_full(hostname, arguments->hostname, -1, G_FILE_SET_CONTENTS_NONE,
					0644, error);
}

static Stage *build_host(const char *resources, const char *host, const char *directory,
			 GError **error)
{
	g_autoptr(json_t) document = load_host(resources, host, error);

	if (!document)
		return NULL;
	g_autoptr(json_t) image = image_from_document(document, error);
	g_autoptr(Stage) stage = image ? stage_new(directory, error) : NULL;

	if (stage && tree_build(image, document, stage->path, error) &&
	    stage_cover_dev(stage, error))
		return g_steal_pointer(&stage);
	fail_within(error, "%s", host);
	return NULL;
}

/* It is in the real kernel, and would outlive the host that it was for. */
static void take_fence_down(const char *socket_path)
{
	autofd int hierarchy_fd = geteuid() == 0 ? cgroup_open_hierarchy(NULL) : -1;

	if (hierarchy_fd >= 0)
		fence_take_down(hierarchy_fd, socket_path, NULL);
}

static bool simulate(const Arguments *arguments, const char *host, const char *resources,
		     char **command, int *status, GError **error)
{
	g_autoptr(Stage) stage = build_host(resources, host, arguments->dir, error);

	if (!stage)
		return false;
	g_autofree char *socket_path = g_build_filename(stage->path, "gpuward.sock", NULL);
	pid_t daemon = 0;

	set_environment(stage->path, socket_path, resources);
	if (!set_policy(arguments, stage->path, error))
		return false;
	if (!arguments->no_daemon && !children_start_daemon(socket_path, &daemon, error))
		return false;
	*status = children_run(command);
	if (daemon)
		children_stop_daemon(daemon);
	take_fence_down(socket_path);
	return true;
}

static bool run(char **argv, int *status, GError **error)
{
	Arguments arguments = { 0 };
	const Option options[] = {
		{ "list", 0, NULL, "Show the built-in hosts", &arguments.list },
		{ "dir", 0, "DIR", "Build the host in DIR, and keep it", &arguments.dir },
		{ "policy", 0, "FILE", "The policy; by default policy.yaml in its root",
		  &arguments.policy },
		{ "hostname", 0, "NAME", "Its name, which decides its site", &arguments.hostname },
		{ "no-daemon", 0, NULL, "Leave it to COMMAND to start one", &arguments.no_daemon },
		{ 0 },
	};
	g_autofree char *resources = find_resources();
	char **operands = options_parse(&usage, options, argv, error);

	if (!operands)
		return false;
	if (arguments.list)
		return options_expect_end(operands, error) && list_hosts(resources, error);
	if (g_strv_length(operands) < 3 || !g_str_equal(operands[1], "--"))
		return fail(error, ERROR_INVALID, "expected HOST -- COMMAND");
	return simulate(&arguments, operands[0], resources, operands + 2, status, error);
}

int main(int argc, char **argv)
{
	g_autoptr(GError) error = NULL;
	int status = 0;

	json_init();
	if (run(argv, &status, &error))
		return status;
	say("%s%s", error->message,
	    error_is(error, ERROR_INVALID) ? "; see 'gpuward-sim --help'" : "");
	return EXIT_REFUSED;
}
