/*
 * The stand-in NVML's events: lines of "ADDRESS XID [GPU-INSTANCE]" that are appended to the file
 * `events`, with "ecc" for a double-bit error. As with the real one, earlier events are not
 * replayed.
 */
#include <stdio.h>

#include "base/text.h"
#include "base/units.h"
#include "nvml.h"

#define PAUSE (10 * MILLISECOND)

typedef struct {
	FILE *file;
	GHashTable *types; /* handle to the events registered for it */
} EventSet;

API NvmlCode nvmlEventSetCreate(EventSet **set)
{
	g_autofree char *path = driver_path("events");
	FILE *file = fopen(path, "a+e");

	if (!file)
		return CODE_NO_PERMISSION;
	fseek(file, 0, SEEK_END);
	*set = g_memdup2(&(EventSet){ file, g_hash_table_new(NULL, NULL) }, sizeof(EventSet));
	return CODE_SUCCESS;
}

API NvmlCode nvmlDeviceGetSupportedEventTypes(const char *device, unsigned long long *types)
{
	*types = EVENT_XID | EVENT_DOUBLE_BIT_ECC;
	return CODE_SUCCESS;
}

API NvmlCode nvmlDeviceRegisterEvents(const char *device, unsigned long long types, EventSet *set)
{
	if (types & ~(EVENT_XID | EVENT_DOUBLE_BIT_ECC))
		return CODE_NOT_SUPPORTED;
	g_hash_table_insert(set->types, (char *)device, GSIZE_TO_POINTER(types));
	return CODE_SUCCESS;
}

static bool read_event(const EventSet *set, char *line, AbiEvent *event)
{
	g_auto(GStrv) words = g_strsplit(g_strstrip(line), " ", 3);

	if (g_strv_length(words) < 2)
		return false;
	const bool ecc = g_str_equal(words[1], "ecc");

	*event = (AbiEvent){
		.device = (char *)g_intern_string(words[0]),
		.type = ecc ? EVENT_DOUBLE_BIT_ECC : EVENT_XID,
		.data = ecc ? 0 : text_to_number(words[1]),
		.gpu_instance = words[2] ? text_to_number(words[2]) : ABI_NO_INSTANCE,
		.compute_instance = ABI_NO_INSTANCE,
	};
	return GPOINTER_TO_SIZE(g_hash_table_lookup(set->types, event->device)) & event->type;
}

API NvmlCode nvmlEventSetWait_v2(EventSet *set, AbiEvent *event, unsigned timeout_ms)
{
	const gint64 until = g_get_monotonic_time() + timeout_ms * MILLISECOND;
	char line[256];

	nvml_answer(NULL, "EventSetWait", UNKNOWN, NULL);
	do {
		clearerr(set->file);
		while (fgets(line, sizeof(line), set->file))
			if (read_event(set, line, event))
				return CODE_SUCCESS;
		g_usleep(PAUSE);
	} while (g_get_monotonic_time() < until);
	return CODE_TIMEOUT;
}
