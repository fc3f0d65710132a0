/* gres.conf for this host. */
#include "base/array.h"
#include "base/text.h"
#include "base/units.h"
#include "core/topology.h"
#include "slurm/gres.h"

/* The first release in which several Types, and shares, were seen to work with MultipleFiles. */
enum { SOUND_VERSION = 2411 };

/* Slurm cannot tie a share's line to a GPU of several files. */
typedef enum {
	SHARE_NONE,
	SHARE_ALIKE,  /* one line shares them all */
	SHARE_SOME,   /* a line for each, and such a GPU has only its first file */
	SHARE_NARROW, /* the same, and so have the others: an old Slurm counts files */
} Layout;

typedef struct {
	const Host *host;
	GPtrArray *gpus; /* those of one type together, which is how Slurm numbers them */
	bool typed, linked;
	Layout layout;
	GString *lines, *resources; /* of gres.conf, and for slurm.conf's Gres */
} Writer;

GPtrArray *gres_gpus(const Inventory *inventory)
{
	GPtrArray *gpus = g_ptr_array_new();
	bool delegated = false;

	array_foreach(const Gpu, gpu, inventory->gpus)
		delegated |= text_same(gpu->delegate, "slurm");
	array_foreach(Gpu, gpu, inventory->gpus)
		if (!gpu->ignored && g_strcmp0(gpu->delegate, delegated ? "slurm" : NULL) == 0)
			g_ptr_array_add(gpus, gpu);
	return gpus;
}

static char *name_type(const Gpu *gpu)
{
	g_autofree char *lower = g_ascii_strdown(gpu_model(gpu), -1);
	g_auto(GStrv) words = g_regex_split_simple("[^a-z0-9.-]+", lower, 0, 0);
	GString *type = g_string_new(NULL);

	for (char **word = words; *word; word++)
		if (**word)
			text_append_item(type, "_", "%s", *word);
	return g_string_free(type, FALSE);
}

static unsigned count_type(const GPtrArray *gpus, const Gpu *example)
{
	g_autofree char *wanted = name_type(example);
	unsigned count = 0;

	array_foreach(const Gpu, gpu, gpus) {
		g_autofree char *type = name_type(gpu);

		count += g_str_equal(type, wanted);
	}
	return count;
}

static int by_type(const void *left, const void *right)
{
	g_autofree char *a = name_type(*(Gpu *const *)left), *b = name_type(*(Gpu *const *)right);

	return strcmp(a, b) ?: gpus_by_index(left, right);
}

/* As a key with its value. The node that computes comes first. */
static char *list_files(const Writer *writer, const Gpu *gpu)
{
	const bool one = gpu->nodes->len == 1 || writer->layout == SHARE_NARROW ||
			 (writer->layout == SHARE_SOME && gpu_is_shareable(gpu));
	g_autoptr(GString) files = g_string_new(NULL);

	for (int last = false; last <= true; last++)
		array_foreach(const Node, node, gpu->nodes) {
			g_autofree char *path = host_path(writer->host, node->path);

			if (g_str_has_prefix(node->path, "/dev/dri/card") == last &&
			    !(one && files->len > 0))
				text_append_item(files, ",", "%s", path);
		}
	return g_strconcat(one ? "File=" : "MultipleFiles=", files->str, NULL);
}

static int count_links(const Gpu *a, const Gpu *b)
{
	const Link link = topology_link(a, b);

	if (a == b)
		return -1;
	return link.kind == LINK_NVLINK ? (int)link.strength
					: link.kind == LINK_XGMI || link.kind == LINK_NVSWITCH;
}

/* slurmd dies if they differ from line to line. */
static char *list_flags(const GPtrArray *gpus)
{
	static const char *const vendors[][2] = { { VENDOR_NVIDIA, "nvidia" },
						  { VENDOR_AMD, "amd" },
						  { VENDOR_INTEL, "intel" } };
	GString *flags = g_string_new(NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(vendors); i++)
		array_foreach(const Gpu, gpu, gpus)
			if (gpu_is_from(gpu, vendors[i][0]) && !strstr(flags->str, vendors[i][1]))
				text_append_item(flags, ",", "%s_gpu_env", vendors[i][1]);
	return g_string_free(flags->len > 0 ? flags : g_string_append(flags, "no_gpu_env"), FALSE);
}

static void write_gpu(const Writer *writer, const Gpu *gpu)
{
	g_autofree char *type = name_type(gpu), *files = list_files(writer, gpu),
			*cores = cores_near(writer->host, gpu);
	g_autofree char *about = text_printable(gpu->id), *flags = list_flags(writer->gpus);
	g_autoptr(GString) links = g_string_new(NULL);

	array_foreach(const Gpu, other, writer->gpus)
		text_append_item(links, ",", "%d", count_links(gpu, other));
	g_string_append_printf(writer->lines, "Name=gpu%s%s %s%s%s%s%s Flags=%s # %s\n",
			       writer->typed ? " Type=" : "", writer->typed ? type : "", files,
			       cores ? " Cores=" : "", cores ?: "", writer->linked ? " Links=" : "",
			       writer->linked ? links->str : "", flags, about);
}

static void write_gpus(const Writer *writer)
{
	g_autofree char *last = NULL;

	array_foreach(const Gpu, gpu, writer->gpus) {
		g_autofree char *type = name_type(gpu);

		write_gpu(writer, gpu);
		if (writer->typed && !text_same(type, last))
			text_append_item(writer->resources, ",", "gpu:%s:%u", type,
					 count_type(writer->gpus, gpu));
		text_set(&last, type);
	}
	if (!writer->typed)
		g_string_printf(writer->resources, "gpu:%u", writer->gpus->len);
}

/* A node can have shards or MPS, and not both. Returns which. */
static const char *write_shares(const Writer *writer)
{
	bool mps = true;
	unsigned total = 0;

	array_foreach(const Gpu, gpu, writer->gpus)
		mps &= !gpu_is_shareable(gpu) || gpu->sharing == SHARING_MPS;
	const char *name = mps ? "mps" : "shard";

	array_foreach(const Gpu, gpu, writer->gpus) {
		g_autofree char *file = list_files(writer, gpu);
		const unsigned count = !gpu_is_shareable(gpu) ? 0 : mps ? 100 : gpu->max_leases;

		total += count;
		if (count && writer->layout != SHARE_ALIKE)
			g_string_append_printf(writer->lines, "Name=%s Count=%u %s\n", name, count,
					       file);
	}
	if (writer->layout == SHARE_ALIKE)
		g_string_append_printf(writer->lines, "Name=%s Count=%u\n", name, total);
	text_append_item(writer->resources, ",", "%s:%u", name, total);
	return name;
}

static void warn(json_t *warnings, const char *text)
{
	json_array_append_new(warnings, json_string(text));
}

static Layout choose_layout(const GPtrArray *gpus, bool sound, json_t *warnings)
{
	const Gpu *first = gpus->pdata[0];
	bool any = false, alike = true, sliced = false;

	array_foreach(const Gpu, gpu, gpus) {
		any |= gpu_is_shareable(gpu);
		alike &= gpu_is_shareable(gpu) && gpu->max_leases == first->max_leases;
		sliced |= gpu_is_from(gpu, VENDOR_NVIDIA) && gpu->instance != UNKNOWN;
	}
	if (!any || (alike && sound))
		return any ? SHARE_ALIKE : SHARE_NONE;
	if (sliced) {
		warn(warnings,
		     "there are no shares, because Slurm cannot have these beside MIG slices");
		return SHARE_NONE;
	}
	warn(warnings,
	     sound ? "Slurm confines only the first node of a shared GPU, unless the policy shares all of its GPUs alike"
		   : "Slurm confines only the first node of each GPU, because before 24.11 it may miscount shares over MultipleFiles");
	return sound ? SHARE_SOME : SHARE_NARROW;
}

char *gres_write(const Host *host, const GPtrArray *gpus, unsigned version, const char *node,
		 json_t *warnings)
{
	g_autoptr(GPtrArray) sorted = g_ptr_array_copy((GPtrArray *)gpus, NULL, NULL);
	g_autoptr(GString) lines = g_string_new(NULL), resources = g_string_new(NULL);
	const bool sound = version >= SOUND_VERSION;
	const Layout layout = choose_layout(gpus, sound, warnings);
	Writer writer = { host,
			  sorted,
			  sound || layout == SHARE_NARROW ||
				  count_type(gpus, gpus->pdata[0]) == gpus->len,
			  .layout = layout,
			  .lines = lines,
			  .resources = resources };

	g_ptr_array_sort(sorted, writer.typed ? by_type : gpus_by_index);
	array_foreach(const Gpu, a, gpus)
		array_foreach(const Gpu, b, gpus)
			writer.linked |= count_links(a, b) > 0;
	write_gpus(&writer);
	const char *shares = layout == SHARE_NONE ? NULL : write_shares(&writer);

	if (!writer.typed)
		warn(warnings,
		     "the GPUs have no Type, because before 24.11 Slurm may not be able to use a second Type with MultipleFiles");
	if (!((Gpu *)gpus->pdata[0])->delegate)
		warn(warnings,
		     "the policy delegates no GPU to slurm, so a job can be given one that is leased, and then fails");
	return g_strdup_printf("# From 'gpuward export gres'. A reboot can renumber these nodes.\n"
			       "#\n"
			       "# slurm.conf:\n"
			       "#   GresTypes=gpu%s%s\n"
			       "#   NodeName=%s Gres=%s\n"
			       "#   SelectType=select/cons_tres\n"
			       "#   TaskPlugin=task/cgroup\n"
			       "# cgroup.conf:\n"
			       "#   ConstrainDevices=yes\n"
			       "AutoDetect=off\n%s",
			       shares ? "," : "", shares ?: "", node, resources->str, lines->str);
}
