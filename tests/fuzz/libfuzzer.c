/* libFuzzer's way in, for scripts/fuzz. $FUZZ_TARGET names the target. */
#include <stdint.h>

#include "fuzz.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static const Target *target = targets;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	json_init();
	g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
	while (target->name && g_strcmp0(target->name, g_getenv("FUZZ_TARGET")) != 0)
		target++;
	if (!target->name)
		g_error("FUZZ_TARGET must name a directory in tests/fuzz/inputs");
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	target_run(target, bytes, size);
	return 0;
}
