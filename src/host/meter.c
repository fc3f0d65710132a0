#include "host/meter.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "core/grant.h"
#include "host/discovery/nvml.h"
#include "host/process.h"

/* Takes the list, which may be NULL. */
static void report(const Scan *scan, const Gpu *gpu, json_t *uses)
{
	scan_report(scan, json_pack("{s:o, s:o?}", "gpu", json_text(gpu->id), "uses", uses));
}

static void add_use(json_t *uses, gint64 pid, gint64 client, gint64 bytes)
{
	g_autoptr(Process) process = process_open((pid_t)pid, NULL);
	g_autofree char *lease = process ? process_getenv_inherited(process, LEASE_VARIABLE) : NULL;

	json_array_append_new(uses,
			      json_pack("[I, I, I, I]", (json_int_t)pid, (json_int_t)client,
					(json_int_t)bytes, (json_int_t)text_to_number(lease)));
}

/* Drivers differ in which of the lists have MPS's clients. */
static json_t *ask_nvml(const NvmlDevice *card, const Gpu *gpu)
{
	static const char *const kinds[] = { "Compute", "MPSCompute", "Graphics" };
	g_autoptr(json_t) uses = json_array();

	for (size_t kind = 0; kind < G_N_ELEMENTS(kinds); kind++) {
		g_autoptr(GArray) processes = nvml_processes(card, kinds[kind]);

		if (!processes && kind == 0)
			return NULL;
		for (unsigned i = 0; processes && i < processes->len; i++) {
			const AbiProcess *process = &g_array_index(processes, AbiProcess, i);

			if (process->memory == ABI_NOT_AVAILABLE)
				return NULL;
			if (gpu->instance == UNKNOWN || gpu->instance == process->gpu_instance)
				add_use(uses, process->pid, process->pid, (gint64)process->memory);
		}
	}
	return g_steal_pointer(&uses);
}

static void read_nvidia(const Scan *scan, const Gpu *gpu)
{
	NvmlDevice card;

	report(scan, gpu,
	       nvml_reach(scan->host, gpu->pci, &card, NULL) ? ask_nvml(&card, gpu) : NULL);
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

		sum = MAX(sum, 0) + number * (strstr(unit, "MiB")   ? MEBIBYTE
					      : strstr(unit, "KiB") ? 1024
								    : 1);
	}
	return sum;
}

gint64 meter_read_fdinfo(const char *text, gint64 *client)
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

/* `found` has each GPU's uses under its id, and loses those of a GPU that does not tell. */
static void read_process(int proc_fd, const char *pid, const GPtrArray *gpus, json_t *found)
{
	autofd int process = dir_open(proc_fd, pid);
	autofd int fds = dir_open(process, "fd");
	g_autoptr(GPtrArray) names = dir_list(fds, ".");

	array_foreach(const char, fd, names) {
		const Gpu *gpu = find_opened(gpus, fds, fd);
		g_autofree char *path = gpu ? g_build_filename("fdinfo", fd, NULL) : NULL;
		g_autofree char *text = gpu ? file_read(process, path) : NULL;
		gint64 client = UNKNOWN;
		const gint64 bytes = text ? meter_read_fdinfo(text, &client) : UNKNOWN;

		if (bytes != UNKNOWN)
			add_use(json_object_get(found, gpu->id), text_to_number(pid), client,
				bytes);
		/* One that was opened with O_PATH has no client either, and must blind nobody. */
		else if (text && strstr(text, "drm-driver:"))
			json_object_del(found, gpu->id);
	}
}

static void read_drm(const Scan *scan, const GPtrArray *gpus)
{
	autofd int proc_fd = dir_open(scan->host->fd, "proc");
	g_autoptr(GPtrArray) names = dir_list(proc_fd, ".");
	g_autoptr(json_t) found = json_object();

	array_foreach(const Gpu, gpu, gpus)
		json_object_set_new(found, gpu->id, json_array());
	array_foreach(const char, name, names)
		if (g_ascii_isdigit(*name))
			read_process(proc_fd, name, gpus, found);
	array_foreach(const Gpu, gpu, gpus)
		report(scan, gpu, json_incref(json_object_get(found, gpu->id)));
}

void meter_run(const Host *host, int fd, const void *data)
{
	const GPtrArray *gpus = data;
	Scan scan;

	scan_init(&scan, host, fd, 0);
	for (;; g_usleep(METER_BEAT))
		if (gpu_is_from(gpus->pdata[0], VENDOR_NVIDIA))
			read_nvidia(&scan, gpus->pdata[0]);
		else
			read_drm(&scan, gpus);
}
