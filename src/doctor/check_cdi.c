/* CDI specs: the toolkit's, which brings NVIDIA's libraries into containers, and our static one. */
#include <errno.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "doctor/check.h"
#include "doctor/service.h"
#include "oci/cdi.h"
#include "oci/dockerd.h"
#include "oci/toolkit.h"

static const char *const cdi_directories[] = { CDI_DIRECTORY, "/etc/cdi", NULL };

/* The daemon reads the specs, as root. A spec that is closed to us may be the one that it takes. */
static char *find_closed_spec(void)
{
	for (const char *const *directory = cdi_directories; *directory; directory++) {
		g_autoptr(GPtrArray) names = dir_list(AT_FDCWD, *directory);

		if (path_is_closed(*directory))
			return g_strdup(*directory);
		array_foreach(const char, name, names) {
			g_autofree char *path = g_build_filename(*directory, name, NULL);

			if (path_is_closed(path))
				return g_steal_pointer(&path);
		}
	}
	return NULL;
}

/*
 * Each of the toolkit's warnings ends with its cure, which ends with the spec's path and a quote.
 */
static void report_spec(const char *warning, Verdict *verdict)
{
	static const char advice[] = "run 'nvidia-ctk cdi generate --output=";
	const char *at = g_strrstr(warning, advice);
	g_autofree char *path = g_strndup(at + strlen(advice), strlen(at) - strlen(advice) - 1);
	char *command = cure("sudo nvidia-ctk cdi generate --output=%s", path);
	const int length = (int)(g_strrstr_len(warning, at - warning, ";") - warning);

	if (!g_str_has_prefix(warning, "no CDI spec"))
		verdict_find(verdict,
			     strstr(warning, " is stale: ") ? AILMENT(ERROR, "cdi-spec-stale")
							    : AILMENT(ERROR, "cdi-spec-broken"),
			     command, "%.*s", length, warning);
	else if (!verdict_is_clean(verdict))
		g_free(command);
	else if (service_is_installed("nvidia-ctk"))
		verdict_find(verdict, AILMENT(WARNING, "cdi-spec-missing"), command, "%.*s", length,
			     warning);
	else
		verdict_find(verdict, AILMENT(WARNING, "toolkit-missing"), command,
			     "%.*s; first install the NVIDIA Container Toolkit", length, warning);
}

static void check_spec(const Chart *chart, const json_t *gpu, Verdict *verdict)
{
	g_autofree char *closed = find_closed_spec();
	g_autofree char *uvm = host_path(chart->host, "/dev/nvidia-uvm");
	g_autoptr(json_t) warnings = json_array();

	if (!closed)
		json_decref(toolkit_edits(json_get_text(gpu, "driver-version"), warnings));
	json_each(warning, warnings)
		report_spec(json_string_value(warning), verdict);
	if (closed)
		verdict_skip(verdict, "the CDI spec: you may not read %s", closed);
	else if (verdict_is_clean(verdict))
		verdict_say(verdict, "its CDI spec fits this driver");
	if (access(uvm, F_OK) < 0)
		verdict_find(
			verdict, AILMENT(WARNING, "uvm-missing"),
			cure("sudo nvidia-modprobe -u -c0"),
			"there is no /dev/nvidia-uvm, which CUDA needs, and cannot make in a container");
}

/* What `export cdi` wrote has the nodes of that boot, and the libraries of that driver. */
static bool is_current(const Chart *chart, const json_t *spec)
{
	json_each(mount, json_object_get(json_object_get(spec, "containerEdits"), "mounts"))
		if (access(json_get_text(mount, "hostPath") ?: "", F_OK) < 0 && errno == ENOENT)
			return false;
	json_each(device, json_object_get(spec, "devices")) {
		g_autoptr(json_t) paths = json_array();

		json_each(node,
			  json_object_get(json_object_get(device, "containerEdits"), "deviceNodes"))
			json_array_append(paths, json_object_get(node, "path"));
		json_each(gpu, chart->gpus)
			json_each(node, json_object_get(gpu, "nodes"))
				if (text_same(json_get_text(gpu, "id"),
					      json_get_text(device, "name")) &&
				    !json_has_text(paths, json_string_value(node)))
					return false;
	}
	return true;
}

static void check_export(const Chart *chart, const char *path, Verdict *verdict)
{
	g_autoptr(json_t) spec =
		g_file_test(path, G_FILE_TEST_IS_REGULAR) ? json_load_file(path, 0, NULL) : NULL;

	if (!text_same(json_get_text(spec, "kind"), CDI_KIND))
		return;
	if (is_current(chart, spec))
		verdict_say(verdict, "%s fits this host", path);
	else
		verdict_find(verdict, AILMENT(ERROR, "cdi-export-stale"),
			     cure("sudo gpuward export cdi --output %s", path),
			     "%s has other nodes or libraries than this host has now", path);
}

void check_exports(const Chart *chart, Verdict *verdict)
{
	for (const char *const *directory = cdi_directories; *directory; directory++) {
		g_autoptr(GPtrArray) names = dir_list(AT_FDCWD, *directory);

		array_foreach(const char, name, names) {
			g_autofree char *path = g_build_filename(*directory, name, NULL);

			if (g_str_has_suffix(name, ".json"))
				check_export(chart, path, verdict);
		}
	}
}

void check_toolkit(const Chart *chart, Verdict *verdict)
{
	const json_t *gpu = chart_nvidia_gpu(chart);
	g_autoptr(json_t) docker = dockerd_read(NULL);
	g_auto(GStrv) runtime = dockerd_nvidia_runtime(docker);
	const bool podman = service_is_installed("podman");

	if (!gpu || (!podman && !docker && !service_is_installed("dockerd")))
		return;
	if (runtime)
		verdict_say(verdict, "Docker has its runtime");
	if (podman || (docker && !runtime))
		check_spec(chart, gpu, verdict);
	else if (!docker)
		verdict_skip(verdict,
			     "the toolkit: Docker, which may have its runtime, is not running");
}
