#include <errno.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "core/topology.h"
#include "host/discovery/nvidia.h"
#include "host/discovery/nvml.h"

enum { MAX_SLICES = 256 };

static void read_text(NvmlDevice *device, const char *function, char **field)
{
	g_autofree char *text = nvml_text(device, function);

	if (text)
		text_set(field, text);
}

static char *read_choice(NvmlDevice *device, const char *function, const char *const *choices)
{
	const gint64 choice = nvml_number(device, function);

	return choice >= 0 && choice < g_strv_length((char **)choices) ? g_strdup(choices[choice])
								       : NULL;
}

static void read_attributes(NvmlDevice *device, Gpu *gpu)
{
	/* As nvidia-smi spells them. */
	static const char *const compute_modes[] = { "Default", "Exclusive_Thread", "Prohibited",
						     "Exclusive_Process", NULL };
	static const char *const display_modes[] = { "Disabled", "Enabled", NULL };
	unsigned major, minor;

	read_text(device, "UUID", &gpu->id);
	read_text(device, "Name", &gpu->name);
	read_text(device, "Serial", &gpu->serial);
	gpu->compute_mode = read_choice(device, "ComputeMode", compute_modes);
	gpu->display_mode = read_choice(device, "DisplayMode", display_modes);
	gpu->memory_bytes = nvml_memory(device);
	if (nvml_pair(device, "CudaComputeCapability", &major, &minor))
		gpu->compute_capability = g_strdup_printf("%u.%u", major, minor);
}

static void read_for_sharing(NvmlDevice *device, Gpu *gpu)
{
	g_autoptr(GArray) processes = nvml_processes(device, "Compute");

	gpu->reserved_bytes = nvml_reserved_memory(device);
	gpu->metered = processes;
	gpu->limitable = nvml_symbol(device->nvml, "nvmlDeviceSetMemoryLimits_v1");
}

/* A driver that cannot name the kind of a link's far end still gives its address. */
static bool leads_to_switch(const Card *card, NvmlDevice *device, unsigned link, const char *peer)
{
	enum { CLASS_OTHER_BRIDGE = 0x0680 };
	const gint64 kind = nvml_link_number(device, "NvLinkRemoteDeviceType", link);
	g_autofree char *path = kind == UNKNOWN && peer
					? scan_link(card->scan, "sys/bus/pci/devices/%s", peer)
					: NULL;

	return kind == ABI_REMOTE_SWITCH ||
	       (path && scan_number(card->scan, "%s/vendor", path) == PCI_NVIDIA &&
		scan_number(card->scan, "%s/class", path) >> 8 == CLASS_OTHER_BRIDGE);
}

static void read_links(const Card *card, NvmlDevice *device)
{
	/* A link can answer "lost" because of the card at its far end. */
	const NvmlCode trouble = device->trouble;

	for (unsigned link = 0; link < ABI_MAX_LINKS; link++) {
		if (nvml_link_number(device, "NvLinkState", link) != 1)
			continue;
		g_autofree char *peer = nvml_link_peer(device, link);

		if (leads_to_switch(card, device, link, peer))
			text_set(&card->gpu->fabric, FABRIC_NVSWITCH);
		else if (peer)
			g_ptr_array_add(card->gpu->peers, g_steal_pointer(&peer));
	}
	device->trouble = trouble;
}

static Gpu *read_slice(const Card *card, NvmlDevice *device)
{
	g_autoptr(Gpu) slice = gpu_new_part(card->gpu);
	g_autofree char *id = nvml_text(device, "UUID");

	slice->instance = nvml_number(device, "GpuInstanceId");
	slice->compute_instance = nvml_number(device, "ComputeInstanceId");
	if (!id || slice->instance == UNKNOWN || slice->compute_instance == UNKNOWN)
		return NULL;
	/* Drivers before 470 give the card's UUID, and CUDA then takes this form. */
	g_free(slice->id);
	slice->id = g_str_has_prefix(id, "MIG-")
			    ? g_steal_pointer(&id)
			    : g_strdup_printf("MIG-%s/%d/%d", card->gpu->id, (int)slice->instance,
					      (int)slice->compute_instance);
	read_text(device, "Name", &slice->name);
	slice->memory_bytes = nvml_memory(device);
	nvidia_add_slice_nodes(card, slice);
	return g_steal_pointer(&slice);
}

static void read_slices(Card *card, NvmlDevice *device)
{
	const gint64 count = nvml_number(device, "MaxMigDeviceCount");

	text_set(&card->gpu->fault, NULL);
	for (unsigned index = 0; index < MIN(count, MAX_SLICES); index++) {
		NvmlDevice handle;
		const NvmlCode code = nvml_open_slice(device, index, &handle);
		Gpu *slice = code == CODE_SUCCESS ? read_slice(card, &handle) : NULL;

		if (slice) {
			g_ptr_array_add(card->parts, slice);
		} else if (code != CODE_NOT_FOUND && code != CODE_INVALID_ARGUMENT &&
			   code != CODE_NO_PERMISSION) {
			/* To leave it out would say that it is gone, and its job would lose it. */
			g_ptr_array_set_size(card->parts, 0);
			gpu_set_fault(card->gpu,
				      "NVML fails on one of its MIG slices; see 'dmesg'");
			card->gpu->silent = true;
			return;
		}
	}
	if (card->parts->len == 0)
		gpu_set_fault(card->gpu, "MIG is on, and it has no slices; make some with "
					 "'nvidia-smi mig -cgi PROFILE -C', or turn MIG off");
}

static void read_card(Card *card, NvmlDevice *device)
{
	const gint64 minor =
		nvidia_minor(card) == UNKNOWN ? nvml_number(device, "MinorNumber") : UNKNOWN;
	unsigned split, split_after_reset;

	if (minor != UNKNOWN) {
		nvidia_add_card_nodes(card, minor);
		text_set(&card->gpu->fault, NULL);
	}
	read_attributes(device, card->gpu);
	read_for_sharing(device, card->gpu);
	if (nvidia_minor(card) == UNKNOWN)
		return;
	if (nvml_pair(device, "MigMode", &split, &split_after_reset) && split)
		read_slices(card, device);
	else
		read_links(card, device);
}

static void note_mismatch(const Card *card, const Nvml *nvml)
{
	g_autofree char *library = nvml_library_version(nvml);

	gpu_set_fault(card->gpu,
		      "NVIDIA's kernel module is %s but its library is %s; when the running jobs "
		      "have ended, reboot or reload the module",
		      card->gpu->driver_version ?: "one version", library ?: "another");
}

/* NVML hides a card from a process that may not open it, which is no fault of the card's. */
static bool may_open(const Card *card)
{
	const GPtrArray *nodes = card->gpu->nodes;

	return nodes->len == 0 ||
	       faccessat(card->scan->host->fd, ((Node *)nodes->pdata[0])->path + 1, R_OK | W_OK,
			 0) == 0 ||
	       errno == ENOENT;
}

void nvidia_query(Card *card)
{
	const Nvml *nvml = nvml_get(card->scan);
	NvmlDevice device;

	if (nvml->state == CODE_LIB_RM_VERSION_MISMATCH)
		note_mismatch(card, nvml);
	if (nvml->state != CODE_SUCCESS || !may_open(card))
		return;
	const NvmlCode code = nvml_open_card(nvml, card->gpu->pci, &device);

	if (code == CODE_SUCCESS)
		read_card(card, &device);
	if (device.trouble) {
		g_ptr_array_set_size(card->parts, 0);
		text_set(&card->gpu->fault, device.trouble == CODE_GPU_IS_LOST
						    ? "it is lost, having fallen off the bus"
						    : "its driver asks for a reset");
		card->gpu->lost = true;
	} else if (!card->gpu->fault && code != CODE_SUCCESS && code != CODE_NO_PERMISSION &&
		   code != CODE_FUNCTION_NOT_FOUND) {
		gpu_set_fault(card->gpu,
			      "it is on the bus, but NVML does not know it (%s); look for NVRM in "
			      "'dmesg', and check that this driver supports it",
			      nvml_explain(nvml, code));
	}
}
