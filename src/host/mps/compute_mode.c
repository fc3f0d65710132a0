/* The one setting of a card that gpuward changes, and only where the policy says so. */
#include "base/array.h"
#include "base/file.h"
#include "host/discovery/nvml.h"
#include "host/mps/dialect.h"

/* With a card's address, the name of a file that says that its mode was Default. */
#define NOTE_PREFIX "was-default-"

static bool set_mode(NvmlDevice *card, unsigned mode, GError **error)
{
	const NvmlCode code = NVML_CALL(card->nvml, "nvmlDeviceSetComputeMode", (void *, unsigned),
					card->handle, mode);

	return nvml_number(card, "ComputeMode") == mode ||
	       fail(error, ERROR_FAILED, "cannot set the compute mode of the card at %s: %s (%d)",
		    card->name, nvml_explain(card->nvml, code), code);
}

bool compute_mode_make_exclusive(const Host *host, const Plan *plan, GError **error)
{
	array_foreach(const GpuRef, gpu, plan->gpus) {
		g_autofree char *note =
			g_strconcat(plan->seat->home, "/" NOTE_PREFIX, gpu->pci, NULL);
		NvmlDevice card;

		if (!nvml_reach(host, gpu->pci, &card, error))
			return false;
		if (nvml_number(&card, "ComputeMode") == ABI_MODE_EXCLUSIVE_PROCESS)
			continue;
		if (!g_file_set_contents_full(note, "", 0, G_FILE_SET_CONTENTS_NONE, 0644, error) ||
		    !set_mode(&card, ABI_MODE_EXCLUSIVE_PROCESS, error))
			return false;
	}
	return true;
}

bool compute_mode_restore(const Host *host, const Seat *seat, GError **error)
{
	autofd int home = dir_open(AT_FDCWD, seat->home);
	g_autoptr(GPtrArray) names = dir_list(home, ".");
	bool all = true;

	array_foreach(const char, name, names) {
		NvmlDevice card;

		if (!g_str_has_prefix(name, NOTE_PREFIX))
			continue;
		if (nvml_reach(host, name + strlen(NOTE_PREFIX), &card, all ? error : NULL) &&
		    set_mode(&card, ABI_MODE_DEFAULT, all ? error : NULL))
			unlinkat(home, name, 0);
		else
			all = false;
	}
	return all;
}
