#include "host/discovery.h"

#include "base/array.h"
#include "host/drm.h"
#include "host/nvidia.h"
#include "host/nvml.h"

static json_t *gpu_finding(const Gpu *gpu)
{
	return json_pack("{s:{s:o}}", "gpus", gpu->pci, gpu_pack(gpu));
}

static json_t *driver_finding(const Host *host)
{
	g_autoptr(Inventory) inventory = inventory_new();
	json_t *majors = json_pack("[i]", drm_major(host));

	nvidia_describe_driver(host, inventory);
	for (unsigned i = 0; i < inventory->majors->len; i++)
		json_array_append_new(majors,
				      json_integer(g_array_index(inventory->majors, unsigned, i)));
	return json_pack("{s:o, s:o}", "majors", majors, "shared-nodes",
			 nodes_pack(inventory->shared_nodes));
}

static void ask_nvml(const GPtrArray *gpus, void (*report)(json_t *, void *), void *data)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(Nvml) nvml = nvml_open(&error);

	if (!nvml) {
		report(json_pack("{s:[o]}", "warnings", json_text(error->message)), data);
		return;
	}
	array_foreach(Gpu, gpu, gpus) {
		if (!gpu->fault)
			nvml_describe(nvml, gpu);
		report(gpu_finding(gpu), data);
	}
}

void discovery_run(const Host *host, void (*report)(json_t *finding, void *data), void *data)
{
	g_autoptr(GPtrArray) devices = pci_list_displays(host);
	g_autoptr(GPtrArray) gpus = array_new(gpu_free);

	report(driver_finding(host), data);
	array_foreach(const PciDevice, device, devices) {
		Gpu *gpu = nvidia_read(host, device);

		if (gpu) {
			g_ptr_array_add(gpus, gpu);
			report(gpu_finding(gpu), data);
		}
	}
	if (gpus->len > 0)
		ask_nvml(gpus, report, data);
	report(json_pack("{s:b}", "complete", true), data);
}

bool discovery_is_complete(const json_t *findings)
{
	return json_get_flag(findings, "complete");
}

Inventory *discovery_inventory(json_t *findings)
{
	Inventory *inventory = inventory_new();
	const char *key;
	json_t *gpu;

	json_object_foreach(json_object_get(findings, "gpus"), key, gpu)
		inventory_add(inventory, gpu_unpack(gpu));
	nodes_unpack(json_object_get(findings, "shared-nodes"), inventory->shared_nodes);
	json_each(major, json_object_get(findings, "majors"))
		g_array_append_vals(inventory->majors, &(unsigned){ json_integer_value(major) }, 1);
	json_each(warning, json_object_get(findings, "warnings"))
		g_ptr_array_add(inventory->warnings, g_strdup(json_string_value(warning)));
	return inventory;
}
