#include "oci/dockerd.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "wire/protocol.h"

#define USUAL_CONFIG "/etc/docker/daemon.json"

static GString *read_entry(const char *pid, const char *name)
{
	g_autofree char *path = g_build_filename("/proc", pid, name, NULL);
	autofd int fd = open(path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? NULL : fd_read_all(fd);
}

/* Each value of an option, given as "NAME VALUE" or "NAME=VALUE". */
static GPtrArray *find_values(const GString *words, const char *name)
{
	GPtrArray *values = g_ptr_array_new();

	for (char *word = words->str; word < words->str + words->len; word += strlen(word) + 1) {
		const char *rest = g_str_has_prefix(word, name) ? word + strlen(name) : "-";

		if (*rest == '=' || (!*rest && rest < words->str + words->len))
			g_ptr_array_add(values, (char *)rest + 1);
	}
	return values;
}

static const char *find_value(const GString *words, const char *name)
{
	g_autoptr(GPtrArray) values = find_values(words, name);

	return values->len > 0 ? values->pdata[values->len - 1] : NULL;
}

static json_t *describe(const GString *words, const char *usual_config)
{
	g_autoptr(json_t) config =
		json_load_file(find_value(words, "--config-file") ?: usual_config, 0, NULL);
	g_autoptr(GPtrArray) added = find_values(words, "--add-runtime");
	json_t *runtimes = json_object();

	json_object_update(runtimes, json_object_get(config, "runtimes"));
	array_foreach(const char, pair, added) {
		g_auto(GStrv) parts = g_strsplit(pair, "=", 2);

		if (*parts)
			json_object_set_new(runtimes, *parts,
					    json_pack("{s:o}", "path", json_text(parts[1])));
	}
	return json_pack(
		"{s:o, s:o, s:o}", "Runtimes", runtimes, "DefaultRuntime",
		json_text(find_value(words, "--default-runtime")
				  ?: json_get_text(config, "default-runtime")),
		"DockerRootDir",
		json_text(find_value(words, "--data-root") ?: json_get_text(config, "data-root")));
}

/*
 * NULL unless it is a dockerd of root's. Anyone can give a process that name, and what it says
 * would be run as root. To a rootless engine, its user is root.
 */
static json_t *describe_process(const char *pid)
{
	g_autoptr(GString) name = read_entry(pid, "comm");

	if (!name || !g_str_equal(name->str, "dockerd\n"))
		return NULL;
	g_autoptr(GString) status = read_entry(pid, "status"), words = read_entry(pid, "cmdline");
	g_autofree char *uids = status ? text_after_prefix(status->str, "Uid:") : NULL;
	g_autofree char *own_space = g_file_read_link("/proc/self/ns/pid", NULL);
	g_autofree char *link = g_build_filename("/proc", pid, "ns/pid", NULL);
	g_autofree char *space = g_file_read_link(link, NULL);
	g_autofree char *rootless_config =
		g_build_filename(g_get_user_config_dir(), "docker/daemon.json", NULL);

	/* So can root in a container. */
	if (!words || !uids || g_ascii_strtoll(uids, NULL, 10) != 0 ||
	    (geteuid() == 0 && !text_same(space, own_space)))
		return NULL;
	return describe(words, g_getenv("ROOTLESSKIT_STATE_DIR") ? rootless_config : USUAL_CONFIG);
}

/* One with no data-root set may hold anything. dockerd follows the links in that path. */
static bool may_hold(const json_t *info, const char *home)
{
	const char *root = json_get_text(info, "DockerRootDir");

	if (!root || !home)
		return info;
	g_autofree char *real = realpath(root, NULL);
	g_autofree char *inside = g_build_filename(real ?: root, "/", NULL);

	return g_str_has_prefix(home, inside);
}

json_t *dockerd_read(const char *home)
{
	g_autofree char *pid = file_read(AT_FDCWD, "/var/run/docker.pid");
	g_autoptr(json_t) usual = pid ? describe_process(pid) : NULL;

	if (may_hold(usual, home))
		return g_steal_pointer(&usual);
	g_autoptr(GPtrArray) names = home ? dir_list(AT_FDCWD, "/proc") : g_ptr_array_new();

	array_foreach(const char, name, names) {
		g_autoptr(json_t) info = g_ascii_isdigit(*name) ? describe_process(name) : NULL;

		if (may_hold(info, home))
			return g_steal_pointer(&info);
	}
	return NULL;
}

char **dockerd_nvidia_runtime(const json_t *info)
{
	const json_t *runtime = json_object_get(json_object_get(info, "Runtimes"), "nvidia");
	const char *path = json_get_text(runtime, "path");
	g_autoptr(GStrvBuilder) words = g_strv_builder_new();

	/* Some hosts give us that name, for the sake of programs that insist on it. */
	if (!path || g_str_has_suffix(path, RUNTIME_PROGRAM))
		return NULL;
	g_strv_builder_add(words, path);
	json_each(argument, json_object_get(runtime, "runtimeArgs"))
		g_strv_builder_add(words, json_string_value(argument) ?: "");
	return g_strv_builder_end(words);
}

const char *dockerd_our_runtime(const json_t *info)
{
	const char *name;
	json_t *runtime;

	json_object_foreach(json_object_get(info, "Runtimes"), name, runtime)
		if (g_str_has_suffix(json_get_text(runtime, "path") ?: "", RUNTIME_PROGRAM))
			return name;
	return NULL;
}

const char *dockerd_warning(const json_t *info)
{
	g_auto(GStrv) nvidia = dockerd_nvidia_runtime(info);

	return nvidia && text_same(json_get_text(info, "DefaultRuntime"), "nvidia")
		       ? "Docker's default runtime is nvidia, so any image can take every GPU with no lease; remove \"default-runtime\" from " USUAL_CONFIG
			 ", and restart Docker"
		       : NULL;
}
