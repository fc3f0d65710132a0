#include "fuzz.h"

#include "base/text.h"

const Target targets[] = {
	{ "app", fuzz_app },
	{ "cdi", fuzz_cdi },
	{ "date", fuzz_date },
	{ "gres", fuzz_gres },
	{ "grpc", fuzz_grpc },
	{ "limits", fuzz_limits },
	{ "mps", fuzz_mps },
	{ "oci", fuzz_oci },
	{ "pattern", fuzz_pattern },
	{ "plugin-config", fuzz_plugin_config },
	{ "policy", fuzz_policy },
	{ "procfs", fuzz_procfs },
	{ "protocol", fuzz_protocol },
	{ "units", fuzz_units },
	{ 0 },
};

// NOLINTBEGIN: the sanitizers look for these names
const char *__asan_default_options(void);
const char *__ubsan_default_options(void);

/* msgpack-c asks for the memory that an input says it needs, and copes with a refusal. GLib aborts.
 */
const char *__asan_default_options(void)
{
	return "abort_on_error=1:allocator_may_return_null=1:max_allocation_size_mb=32";
}

const char *__ubsan_default_options(void)
{
	return "abort_on_error=1:print_stacktrace=1";
}
// NOLINTEND

void target_run(const Target *target, const void *bytes, size_t size)
{
	g_autofree char *text = g_malloc0(size + 1);

	if (size > 0)
		memcpy(text, bytes, size);
	target->run(text, size);
	seam_set_files(NULL, 0);
	seam_set_program(NULL);
}

Inventory *unlike_gpus(void)
{
	Inventory *inventory = some_gpus(4);
	Gpu **gpus = (Gpu **)inventory->gpus->pdata;

	text_set(&gpus[0]->driver_version, "550.163.01");
	text_set(&gpus[0]->compute_capability, "8.6");
	gpus[0]->numa = 1;
	gpus[1]->memory_bytes = UNKNOWN;
	gpus[2]->drained = true;
	text_set(&gpus[3]->vendor, VENDOR_AMD);
	text_set(&gpus[3]->name, "Navi 31 [Radeon RX 7900 XT]");
	return inventory;
}
