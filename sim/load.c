/* gpuward-sim-load: takes a simulated GPU's memory as a real program would, traps included. */
#include <stdio.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/file.h"
#include "base/options.h"
#include "base/text.h"
#include "base/units.h"
#include "driver.h"
#include "mps_wire.h"

static const Usage usage = {
	.synopsis = "gpuward-sim-load [OPTION...] SIZE",
	.description =
		"Take SIZE of a simulated GPU's memory, print how that went as JSON, and hold it\n"
		"until killed. On an NVIDIA card it follows CUDA's and MPS's variables.",
	.examples = "  gpuward run --memory 1G -- gpuward-sim-load 700M",
};

typedef struct {
	const SpecDevice *device;
	gint64 bytes, limit, percent;
	int mps; /* its connection, or -1 */
} Load;

static char *node_of(const SpecDevice *device)
{
	return spec_runs_on(device, "nvidia")
		       ? driver_path("dev/nvidia%d", (int)device->minor)
		       : driver_path("dev/dri/renderD%d", (int)device->render);
}

static const SpecPart *find_slice(const SpecDevice *card, const char *id)
{
	array_foreach(const SpecPart, part, card->parts)
		if (id && text_same(part->id, id))
			return part;
	return NULL;
}

/* The GPUs that it can open, and under MPS of those the server's, in the order of CUDA's variable.
 */
static GPtrArray *list_visible(const json_t *served)
{
	g_autoptr(GPtrArray) open = g_ptr_array_new();
	g_auto(GStrv) names = g_strsplit(g_getenv("CUDA_VISIBLE_DEVICES") ?: "", ",", -1);

	array_foreach(SpecDevice, device, driver_spec()->devices) {
		g_autofree char *node = node_of(device);

		if (access(node, R_OK | W_OK) == 0 &&
		    (!served || json_object_get(served, device->id ?: "")))
			g_ptr_array_add(open, device);
	}
	if (!*names)
		return g_steal_pointer(&open);
	GPtrArray *visible = g_ptr_array_new();

	for (char **name = names; *name; name++)
		for (unsigned i = 0; i < open->len; i++)
			if (text_to_number(*name) == i ||
			    text_same(*name, ((SpecDevice *)open->pdata[i])->id) ||
			    find_slice(open->pdata[i], *name))
				g_ptr_array_add(visible, open->pdata[i]);
	return visible;
}

/* One key that is no visible GPU's, and there is no limit at all, not even the server's. */
static gint64 lower_limit(const Load *load, const GPtrArray *visible)
{
	g_auto(GStrv) items =
		g_strsplit(g_getenv("CUDA_MPS_PINNED_DEVICE_MEM_LIMIT") ?: "", ",", -1);
	gint64 limit = load->limit;

	for (char **item = items; *item; item++) {
		g_auto(GStrv) pair = g_strsplit(*item, "=", 2);
		const gint64 size = *pair && pair[1] ? mps_parse_size(pair[1]) : UNKNOWN;
		const SpecDevice *named = NULL;

		for (unsigned i = 0; size != UNKNOWN && i < visible->len; i++)
			if (text_to_number(*pair) == i ||
			    text_same(*pair, ((SpecDevice *)visible->pdata[i])->id))
				named = visible->pdata[i];
		if (!named)
			return UNKNOWN;
		if (named == load->device && (limit == UNKNOWN || size < limit))
			limit = size;
	}
	return limit;
}

static char *cgroup_of(pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/cgroup", pid),
			*text = file_read(AT_FDCWD, path);

	return text_after_prefix(text ?: "", "0::") ?: g_strdup("/");
}

/* Two of one client, as after a dup. */
static bool show_descriptors(const SpecDevice *device, const char *text)
{
	g_autofree char *node = node_of(device);

	for (int fd = 3; fd <= 4; fd++) {
		g_autofree char *link = driver_path("proc/%d/fd/%d", getpid(), fd),
				*links = g_path_get_dirname(link);
		g_autofree char *info = driver_path("proc/%d/fdinfo/%d", getpid(), fd),
				*infos = g_path_get_dirname(info);

		if (g_mkdir_with_parents(links, 0755) < 0 ||
		    g_mkdir_with_parents(infos, 0755) < 0 ||
		    !g_file_set_contents_full(info, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0644,
					      NULL) ||
		    symlink(node, link) < 0)
			return false;
	}
	return true;
}

static int take_from_nvidia(const Load *load)
{
	const SpecDevice *card = load->device;
	g_autoptr(GArray) uses = driver_uses(card->pci);
	g_autofree char *own = cgroup_of(getpid());
	const SpecPart *slice = find_slice(card, g_getenv("CUDA_VISIBLE_DEVICES"));
	const gint64 cap = driver_setting(card->pci, own);
	gint64 by_all = load->bytes + MAX(card->reserved_bytes, 0), by_cgroup = load->bytes;

	for (unsigned i = 0; i < uses->len; i++) {
		const Use *use = &g_array_index(uses, Use, i);
		g_autofree char *cgroup = cgroup_of(use->pid);

		by_all += use->bytes;
		by_cgroup += g_str_equal(cgroup, own) ? use->bytes : 0;
	}
	if (load->mps < 0 && uses->len > 0 && driver_is_exclusive(card))
		return CUDA_BUSY;
	if ((load->limit != UNKNOWN && load->bytes > load->limit) ||
	    (cap != UNKNOWN && by_cgroup > cap) ||
	    (card->memory_bytes != UNKNOWN && by_all > card->memory_bytes))
		return CUDA_OUT_OF_MEMORY;
	/* This fails where a load in another container has the same pid. */
	show_descriptors(card, "pos:\t0\n");
	const Use use = { getpid(), load->bytes, load->mps >= 0,
			  slice ? slice->gpu_instance : UNKNOWN,
			  slice ? slice->compute_instance : UNKNOWN };

	return driver_add_use(card->pci, use) ? 0 : CUDA_NO_DEVICE;
}

static int take_from_drm(const Load *load)
{
	const char *driver = load->device->driver;
	g_autofree char *text = g_strdup_printf(
		"pos:\t0\ndrm-driver:\t%s\ndrm-client-id:\t%d\ndrm-pdev:\t%s\ndrm-resident-gtt:\t4 MiB\ndrm-resident-%s:\t%d KiB\n",
		driver, getpid(), load->device->pci,
		g_str_equal(driver, "amdgpu") ? "vram"
		: g_str_equal(driver, "xe")   ? "vram0"
					      : "local0",
		(int)(load->bytes / 1024));

	return show_descriptors(load->device, text) ? 0 : CUDA_NO_DEVICE;
}

/* With no daemon to reach, it runs unlimited and says nothing. Returns CUDA's error. */
static int start(Load *load, unsigned ordinal, bool busy)
{
	g_autoptr(json_t) welcome = NULL;

	load->mps = mps_connect(mps_pipe_directory());
	if (load->mps >= 0) {
		mps_send(load->mps, json_pack("{s:b, s:b}", "hello", true, "busy", busy));
		if (!(welcome = mps_receive(load->mps)) || json_object_get(welcome, "error"))
			return welcome ? (int)json_get_number(welcome, "error")
				       : CUDA_MPS_RPC_FAILURE;
	}
	g_autoptr(GPtrArray) visible = list_visible(json_object_get(welcome, "devices"));
	const gint64 asked = text_to_number(g_getenv("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE"));

	if (ordinal >= visible->len)
		return CUDA_NO_DEVICE;
	load->device = visible->pdata[ordinal];
	if (welcome) {
		load->percent = MIN(json_get_number(welcome, "percent"), asked > 0 ? asked : 100);
		load->limit =
			json_get_number(json_object_get(welcome, "devices"), load->device->id);
		load->limit = lower_limit(load, visible);
	}
	return spec_runs_on(load->device, "nvidia") ? take_from_nvidia(load) : take_from_drm(load);
}

int main(int argc, char **argv)
{
	const char *gpu = "0", *busy = NULL, *fault = NULL;
	const Option options[] = {
		{ "gpu", 0, "N", "Which of the GPUs that it sees (default 0)", &gpu },
		{ "busy", 0, NULL, "Keep work in flight, and exit with 1 if MPS fails it", &busy },
		{ "fault", 0, NULL, "Make its MPS server fault", &fault },
		{ 0 },
	};
	g_autoptr(GError) error = NULL;
	char **operands = options_parse(&usage, options, argv, &error);
	Load load = { .limit = UNKNOWN, .percent = 100 };

	if (!operands || !size_parse(*operands ?: "", &load.bytes, &error) ||
	    !options_expect_end(operands + 1, &error) || !driver_spec()) {
		say("%s",
		    error ? error->message : "it runs only under gpuward-sim, on a described host");
		return EXIT_USAGE;
	}
	const int code = start(&load, text_to_number(gpu), busy);

	/* The card has 100 multiprocessors. */
	printf("{\"error\": %d, \"pid\": %d, \"mps\": %s, \"multiprocessors\": %d, \"gpu\": \"%s\"}\n",
	       code, getpid(), load.mps >= 0 ? "true" : "false", (int)load.percent,
	       load.device ? load.device->id ?: "" : "");
	fflush(stdout);
	if (code)
		return EXIT_FAILURE;
	if (fault)
		mps_send(load.mps, json_object());
	while (!busy || load.mps < 0)
		pause();
	json_decref(mps_receive(load.mps));
	return EXIT_FAILURE;
}
