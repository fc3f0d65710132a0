/* Intel's GPUs. They have no UUID or serial, so their addresses are their ids. */
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "host/discovery/drm.h"
#include "host/discovery/intel_memory.h"

static bool claims(const Scan *scan, const Device *device)
{
	return device->vendor == PCI_INTEL;
}

/* The dmem controller, since Linux 6.14, tells xe's memory to those who cannot open the node. */
static gint64 read_capacity(const Card *card)
{
	g_autofree char *capacities = scan_text(card->scan, "sys/fs/cgroup/dmem.capacity");
	gint64 total = 0;

	for (unsigned tile = 0;; tile++) {
		g_autofree char *region = g_strdup_printf("drm/%s/vram%u ", card->gpu->pci, tile);
		g_autofree char *size = scan_field(capacities, region);

		if (text_to_number(size) <= 0)
			return total ?: UNKNOWN;
		total += text_to_number(size);
	}
}

static void query(Card *card)
{
	const Node *render = drm_render_node(card->gpu->nodes);

	card->gpu->metered = true;
	card->gpu->memory_bytes = read_capacity(card);
	if (!render || card->gpu->memory_bytes != UNKNOWN)
		return;
	autofd int fd = openat(card->scan->host->fd, render->path + 1, O_RDWR | O_CLOEXEC);

	if (fd >= 0)
		card->gpu->memory_bytes = g_str_equal(card->device->driver, "xe")
						  ? intel_memory_xe(fd)
						  : intel_memory_i915(fd);
}

const Backend intel_backend = {
	.claims = claims,
	.vendor = VENDOR_INTEL,
	.drivers = (const char *const[]){ "i915", "xe", NULL },
	.read = drm_read,
	.query = query,
};
