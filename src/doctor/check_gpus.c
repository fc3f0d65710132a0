/*
 * The drivers and NVML. Discovery has found their faults, and a daemon passes those on as text
 * alone, so here each is known by a phrase of that text.
 */
#include "base/text.h"
#include "doctor/check.h"

#define SEE_KERNEL_LOG "sudo dmesg | grep -iE 'nvrm|amdgpu|drm'"

static const char *wanted_modules(const json_t *gpu)
{
	const char *vendor = json_get_text(gpu, "vendor");

	return text_same(vendor, VENDOR_NVIDIA) ? "nvidia"
	       : text_same(vendor, VENDOR_AMD)	? "amdgpu"
						: "--all i915 xe";
}

static char *blacklist_driver(const Chart *chart, const char *address)
{
	g_autofree char *link = g_strdup_printf("/sys/bus/pci/devices/%s/driver", address);
	g_autofree char *path = host_path(chart->host, link);
	g_autofree char *target = g_file_read_link(path, NULL);
	g_autofree char *driver = g_path_get_basename(target ?: "DRIVER");

	return cure("echo blacklist %s | sudo tee -a /etc/modprobe.d/blacklist-gpu.conf", driver);
}

/* Where the card is not its driver's to use. Otherwise the cure is NULL. */
static char *diagnose_binding(const Chart *chart, const json_t *gpu, const char *reason,
			      Ailment *ailment)
{
	const char *address = json_get_text(gpu, "pci");

	if (strstr(reason, "has no driver")) {
		*ailment = AILMENT(ERROR, "driver-missing");
		return g_strconcat("sudo modprobe ", wanted_modules(gpu), NULL);
	}
	if (strstr(reason, "blacklist that driver")) {
		*ailment = AILMENT(ERROR, "driver-wrong");
		return blacklist_driver(chart, address);
	}
	if (strstr(reason, "for a virtual machine")) {
		*ailment = AILMENT(NOTE, "gpu-passed-through");
		return cure("sudo driverctl unset-override %s", address);
	}
	if (strstr(reason, "excludes it")) {
		*ailment = AILMENT(NOTE, "gpu-excluded");
		return cure("sudoedit $(grep -rl NVreg_ExcludedGpus /etc/modprobe.d)");
	}
	return NULL;
}

static char *diagnose_fault(const json_t *gpu, const char *reason, Ailment *ailment)
{
	const char *address = json_get_text(gpu, "pci");

	if (strstr(reason, "gpuward resume")) {
		*ailment = AILMENT(ERROR, "gpu-faulted");
		return cure("sudo nvidia-smi --gpu-reset -i %s && sudo gpuward resume %s", address,
			    json_get_text(gpu, "id"));
	}
	if (strstr(reason, "off the bus") || strstr(reason, "asks for a reset")) {
		*ailment = AILMENT(ERROR, "gpu-lost");
		return cure("sudo reboot");
	}
	if (strstr(reason, "kernel module is")) {
		*ailment = AILMENT(ERROR, "driver-mismatch");
		return cure("sudo reboot");
	}
	if (strstr(reason, "does not answer")) {
		*ailment = AILMENT(ERROR, "driver-silent");
		return cure(SEE_KERNEL_LOG);
	}
	if (strstr(reason, "has no slices")) {
		*ailment = AILMENT(ERROR, "mig-empty");
		return cure("sudo nvidia-smi -i %s -mig 0 && sudo gpuward reload", address);
	}
	*ailment = AILMENT(ERROR, "gpu-unusable");
	return cure(SEE_KERNEL_LOG);
}

static bool check_gpu(const Chart *chart, const json_t *gpu, Verdict *verdict)
{
	const char *reason = json_get_text(gpu, "health-reason");
	const char *excuse = json_get_text(gpu, "drain-reason");
	const bool drained = json_get_flag(gpu, "drained");
	Ailment ailment = { 0 };

	if (reason) {
		char *command = diagnose_binding(chart, gpu, reason, &ailment)
					?: diagnose_fault(gpu, reason, &ailment);

		verdict_find_on(verdict, gpu, ailment, command, "%s", reason);
	}
	if (drained)
		verdict_find_on(verdict, gpu, AILMENT(NOTE, "gpu-drained"),
				cure("sudo gpuward resume %s", json_get_text(gpu, "id")),
				"it is drained%s%s", excuse ? ": " : "", excuse ?: "");
	return !reason && !drained;
}

void check_driver(const Chart *chart, Verdict *verdict)
{
	const size_t count = json_array_size(chart->gpus);
	const bool filtered = json_get_flag(chart->status, "filtered");
	const char *version = json_get_text(chart_nvidia_gpu(chart), "driver-version");
	unsigned fit = 0;

	json_each(gpu, chart->gpus)
		fit += check_gpu(chart, gpu, verdict);
	if (count > 0)
		verdict_say(verdict, "%u of %zu GPU%s in service", fit, count, plural(count));
	else if (!filtered)
		verdict_find(
			verdict, AILMENT(ERROR, "gpu-none"), cure("lspci -nnk | grep -A3 '\\[03'"),
			"this host has no GPU, or the policy ignores them all; a virtual display counts only if 'extra-drivers' names its driver");
	if (version)
		verdict_say(verdict, "NVIDIA's driver is %s", version);
	if (filtered)
		verdict_skip(verdict, "any GPUs that the policy does not grant you");
	if (!chart->status && chart->blind)
		verdict_skip(verdict, "faults that only NVML shows: " BECAUSE_BLIND);
}

static bool has_mismatch(const Chart *chart)
{
	json_each(gpu, chart->gpus)
		if (strstr(json_get_text(gpu, "health-reason") ?: "", "kernel module is"))
			return true;
	return false;
}

void check_nvml(const Chart *chart, Verdict *verdict)
{
	static const char loss[] = "without it there are no MIG slices, sizes, readings or faults";
	const char *trouble = NULL;

	if (!chart_nvidia_gpu(chart))
		return;
	if ((trouble = chart_warning(chart, "cannot load NVML")))
		verdict_find(
			verdict, AILMENT(WARNING, "nvml-missing"),
			cure("sudo ldconfig && sudo gpuward reload"),
			"%s; %s, so first install the driver's package that has libnvidia-ml.so.1",
			trouble, loss);
	else if (has_mismatch(chart))
		verdict_skip(verdict, "NVML, until it matches the kernel module");
	else if (chart_warning(chart, "not answering"))
		verdict_skip(verdict, "NVML: " BECAUSE_HUNG);
	else if (!chart->status && chart->blind)
		verdict_skip(verdict, "NVML: " BECAUSE_BLIND);
	else if ((trouble = chart_warning(chart, "cannot start NVML")
				    ?: chart_warning(chart, "library crashed")))
		verdict_find(verdict, AILMENT(WARNING, "nvml-failing"),
			     cure("sudo nvidia-smi && sudo gpuward reload"),
			     "%s; %s, and nvidia-smi loads what is missing or tells more", trouble,
			     loss);
	else
		verdict_say(verdict, "it loads, and matches the kernel module");
}
