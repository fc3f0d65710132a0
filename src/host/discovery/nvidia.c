#include "host/discovery/nvidia.h"

#include "base/text.h"
#include "base/units.h"

static bool claims(const Scan *scan, const Device *device)
{
	return device->vendor == PCI_NVIDIA;
}

/* The driver writes what it has not read yet as "????". */
static char *find_value(const char *information, const char *key)
{
	g_autofree char *value = scan_field(information, key);

	if (!value || strchr(value, '?') || g_str_equal(value, "Unknown"))
		return NULL;
	return g_steal_pointer(&value);
}

/* The open and the closed module word the line differently; in both this is the first number. */
static char *read_driver_version(const Scan *scan)
{
	g_autofree char *text = scan_text(scan, "proc/driver/nvidia/version");
	g_auto(GStrv) words = g_strsplit_set(text ?: "", " \t\n", -1);

	for (char **word = words; *word; word++)
		if (strchr(*word, '.') && strspn(*word, "0123456789.") == strlen(*word))
			return g_strdup(*word);
	return scan_text(scan, "sys/module/nvidia/version");
}

/* These faults stand unless NVML can tell what procfs could not. */
static void check_procfs_is_enough(const Card *card)
{
	const gint64 minor = nvidia_minor(card);
	g_autoptr(GPtrArray) instances =
		scan_list(card->scan, "proc/driver/nvidia/capabilities/gpu%d/mig", (int)minor);

	if (minor == UNKNOWN)
		gpu_set_fault(card->gpu, "the driver gives it no device node; see 'dmesg'");
	else if (instances->len > 0)
		gpu_set_fault(card->gpu, "it is split by MIG, and NVML does not list the slices; "
					 "check that 'nvidia-smi -L' does");
}

static void read_card(Card *card)
{
	Gpu *gpu = card->gpu;
	g_autofree char *information =
		scan_text(card->scan, "proc/driver/nvidia/gpus/%s/information", gpu->pci);
	g_autofree char *uuid = find_value(information, "GPU UUID:");
	g_autofree char *minor = find_value(information, "Device Minor:");
	g_autofree char *excluded = find_value(information, "GPU Excluded:");

	gpu->driver_version = read_driver_version(card->scan);
	gpu->name = find_value(information, "Model:");
	if (uuid)
		text_set(&gpu->id, uuid);
	if (text_to_number(minor) >= 0)
		nvidia_add_card_nodes(card, text_to_number(minor));
	check_procfs_is_enough(card);
	if (g_strcmp0(excluded, "Yes") == 0)
		gpu_set_fault(
			gpu,
			"the driver excludes it; take it out of the option NVreg_ExcludedGpus");
}

static void add_majors(const Scan *scan, json_t *majors)
{
	const unsigned capabilities = host_find_major(scan->majors, "nvidia-caps");

	json_array_append_new(majors, json_integer(nvidia_major(scan)));
	if (capabilities)
		json_array_append_new(majors, json_integer(capabilities));
}

const Backend nvidia_backend = {
	.claims = claims,
	.vendor = VENDOR_NVIDIA,
	.drivers = (const char *const[]){ "nvidia", NULL },
	.read = read_card,
	.query = nvidia_query,
	.loads_library = true,
	.add_majors = add_majors,
};
