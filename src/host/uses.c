#include "host/uses.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "core/grant.h"
#include "host/process.h"

#define MOST_BYTES ((gint64)1 << 50) /* so that sums of them cannot overflow */

typedef struct {
	gint64 pid, client, bytes, work;
	bool blind;
} Use;

static void add_use(json_t *uses, Use use)
{
	g_autoptr(Process) process = process_open((pid_t)use.pid, NULL);
	g_autofree char *lease = process ? process_getenv_inherited(process, LEASE_VARIABLE) : NULL;

	json_array_append_new(uses, json_pack("{s:I, s:o, s:o, s:o, s:b, s:o}", "pid",
					      (json_int_t)use.pid, "client", json_known(use.client),
					      "bytes", json_known(use.bytes), "work",
					      json_known(use.work), "blind", use.blind, "lease",
					      json_known(text_to_number(lease))));
}

/* The lists are the whole card's. */
static bool is_on(const AbiProcess *process, const Gpu *gpu)
{
	return gpu->instance == UNKNOWN || (gpu->instance == process->gpu_instance &&
					    gpu->compute_instance == process->compute_instance);
}

/* Drivers differ in which of the lists have MPS's clients. */
json_t *uses_ask_nvml(const NvmlDevice *card, const Gpu *gpu)
{
	static const char *const kinds[] = { "Compute", "MPSCompute", "Graphics" };
	g_autoptr(json_t) uses = json_array();

	for (size_t kind = 0; kind < G_N_ELEMENTS(kinds); kind++) {
		g_autoptr(GArray) processes = nvml_processes(card, kinds[kind]);

		if (!processes && kind == 0)
			return NULL;
		for (unsigned i = 0; processes && i < processes->len; i++) {
			const AbiProcess *process = &g_array_index(processes, AbiProcess, i);
			const bool blind = process->memory == ABI_NOT_AVAILABLE;

			if (is_on(process, gpu))
				add_use(uses, (Use){ process->pid, process->pid,
						     blind ? UNKNOWN : (gint64)process->memory,
						     UNKNOWN, blind });
		}
	}
	return g_steal_pointer(&uses);
}

/* Of the lines such as "drm-resident-vram0: 12 KiB" that start with `prefix`. */
static gint64 sum_regions(char **lines, const char *prefix)
{
	gint64 sum = UNKNOWN;

	for (; *lines; lines++) {
		const char *region =
			g_str_has_prefix(*lines, prefix) ? *lines + strlen(prefix) : "";
		const char *colon = strchr(region, ':');
		char *unit = NULL;

		if (!colon ||
		    !(g_str_has_prefix(region, "vram") || g_str_has_prefix(region, "local")))
			continue;
		const gint64 number = g_ascii_strtoll(colon + 1, &unit, 10);
		const gint64 factor = strstr(unit, "MiB")   ? MEBIBYTE
				      : strstr(unit, "KiB") ? 1024
							    : 1;

		sum = MIN(MAX(sum, 0) + CLAMP(number, 0, MOST_BYTES / factor) * factor, MOST_BYTES);
	}
	return sum;
}

gint64 uses_read_fdinfo(const char *text, gint64 *client)
{
	static const char *const prefixes[] = { "drm-resident-", "drm-memory-", "drm-total-" };
	g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
	g_autofree char *id = scan_field(text, "drm-client-id:");
	gint64 bytes = UNKNOWN;

	*client = text_to_number(id);
	for (size_t i = 0; bytes == UNKNOWN && i < G_N_ELEMENTS(prefixes); i++)
		bytes = sum_regions(lines, prefixes[i]);
	return *client == UNKNOWN ? UNKNOWN : bytes;
}

/* Drivers count nanoseconds or cycles, for each engine. */
gint64 uses_read_work(const char *text)
{
	g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
	guint64 sum = 0;
	bool known = false;

	for (char **line = lines; *line; line++) {
		if (!strchr(*line, ':') || g_str_has_prefix(*line, "drm-engine-capacity-") ||
		    !(g_str_has_prefix(*line, "drm-engine-") ||
		      g_str_has_prefix(*line, "drm-cycles-")))
			continue;
		sum += g_ascii_strtoull(strchr(*line, ':') + 1, NULL, 10);
		known = true;
	}
	return known ? (gint64)(sum & G_MAXINT64) : UNKNOWN;
}

/* By its number, since a path can be anything. The flag keeps us from waiting on a file system. */
static const Gpu *find_opened(const GPtrArray *gpus, int fds, const char *fd)
{
	struct statx facts;

	if (statx(fds, fd, AT_STATX_DONT_SYNC, STATX_TYPE, &facts) < 0 || !S_ISCHR(facts.stx_mode))
		return NULL;
	array_foreach(const Gpu, gpu, gpus)
		array_foreach(const Node, node, gpu->nodes)
			if (node->device == makedev(facts.stx_rdev_major, facts.stx_rdev_minor))
				return gpu;
	return NULL;
}

/* A descriptor that was opened with O_PATH has passed no check, and reaches no driver. */
static bool is_only_a_path(const char *text)
{
	g_autofree char *flags = scan_field(text, "flags:");

	return g_ascii_strtoull(flags ?: "", NULL, 8) & O_PATH;
}

static void read_process(int proc_fd, const char *pid, const GPtrArray *gpus, json_t *found)
{
	autofd int process = dir_open(proc_fd, pid);
	autofd int fds = dir_open(process, "fd");
	g_autoptr(GPtrArray) names = dir_list(fds, ".");

	array_foreach(const char, fd, names) {
		const Gpu *gpu = find_opened(gpus, fds, fd);
		g_autofree char *path = gpu ? g_build_filename("fdinfo", fd, NULL) : NULL;
		g_autofree char *text = gpu ? file_read(process, path) : NULL;

		if (!text || is_only_a_path(text))
			continue;
		Use use = { text_to_number(pid), .work = uses_read_work(text) };

		use.bytes = uses_read_fdinfo(text, &use.client);
		use.blind = use.bytes == UNKNOWN && strstr(text, "drm-driver:");
		add_use(json_object_get(found, gpu->id), use);
	}
}

json_t *uses_find_open(const Host *host, const GPtrArray *gpus, const char *pid)
{
	autofd int proc_fd = dir_open(host->fd, "proc");
	g_autoptr(GPtrArray) names = pid ? g_ptr_array_new() : dir_list(proc_fd, ".");
	json_t *found = json_object();

	if (pid)
		g_ptr_array_add(names, (char *)pid);
	array_foreach(const Gpu, gpu, gpus)
		json_object_set_new(found, gpu->id, json_array());
	array_foreach(const char, name, names)
		if (g_ascii_isdigit(*name))
			read_process(proc_fd, name, gpus, found);
	return found;
}
