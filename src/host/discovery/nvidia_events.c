#include "host/discovery/nvidia_events.h"

#include "base/units.h"
#include "host/discovery/nvml.h"

#define BEAT (1 * SECOND)

typedef struct {
	Scan scan;
	const Nvml *nvml;
	void *set; /* NULL if this driver has no events */
	NvmlDevice *cards;
	unsigned count;
} Listener;

static void subscribe(const Listener *listener, const NvmlDevice *card)
{
	unsigned long long types = EVENT_XID;

	NVML_CALL(listener->nvml, "nvmlDeviceGetSupportedEventTypes",
		  (void *, unsigned long long *), card->handle, &types);
	NVML_CALL(listener->nvml, "nvmlDeviceRegisterEvents", (void *, unsigned long long, void *),
		  card->handle, types & (EVENT_XID | EVENT_DOUBLE_BIT_ECC | EVENT_UNAVAILABLE),
		  listener->set);
}

static void report_doubt(const Listener *listener)
{
	scan_report(&listener->scan, json_pack("{s:b}", "doubt", true));
}

static void report_event(const Listener *listener, const NvmlDevice *card, const AbiEvent *event)
{
	const gint64 instance =
		event->gpu_instance == ABI_NO_INSTANCE ? UNKNOWN : (gint64)event->gpu_instance;
	json_t *line = json_pack("{s:s, s:o}", "pci", card->name, "instance", json_known(instance));

	if (event->type == EVENT_XID)
		json_object_set_new(line, "xid", json_integer((json_int_t)event->data));
	else
		json_object_set_new(line, "fault",
				    json_string(event->type == EVENT_DOUBLE_BIT_ECC
							? "a double-bit ECC error"
							: "its driver reported it unavailable"));
	scan_report(&listener->scan, line);
}

static void await_event(const Listener *listener)
{
	AbiEvent event = { .gpu_instance = ABI_NO_INSTANCE };
	NvmlCode code = CODE_FUNCTION_NOT_FOUND;

	if (listener->set)
		code = NVML_CALL(listener->nvml, "nvmlEventSetWait_v2",
				 (void *, AbiEvent *, unsigned), listener->set, &event,
				 BEAT / MILLISECOND);
	if (code != CODE_SUCCESS && code != CODE_TIMEOUT)
		g_usleep(BEAT);
	for (unsigned i = 0; code == CODE_SUCCESS && i < listener->count; i++)
		if (listener->cards[i].handle == event.device)
			report_event(listener, &listener->cards[i], &event);
}

/* A card that falls off the bus does not always send an event. */
static void check_cards(const Listener *listener)
{
	for (unsigned i = 0; i < listener->count; i++) {
		NvmlDevice *card = &listener->cards[i];

		if (card->handle && !card->trouble && nvml_memory(card) == UNKNOWN && card->trouble)
			report_doubt(listener);
	}
}

void nvidia_events_run(const Host *host, int fd, const void *addresses)
{
	Listener listener = { .count = g_strv_length((char **)addresses) };

	scan_init(&listener.scan, host, fd, 0);
	listener.nvml = nvml_get(&listener.scan);
	if (listener.nvml->state != CODE_SUCCESS)
		return;
	if (NVML_CALL(listener.nvml, "nvmlEventSetCreate", (void **), &listener.set) !=
	    CODE_SUCCESS)
		listener.set = NULL;
	listener.cards = g_new(NvmlDevice, listener.count);
	for (unsigned i = 0; i < listener.count; i++) {
		NvmlDevice *card = &listener.cards[i];

		if (nvml_open_card(listener.nvml, ((char *const *)addresses)[i], card) !=
		    CODE_SUCCESS)
			report_doubt(&listener);
		else if (listener.set)
			subscribe(&listener, card);
		scan_report(&listener.scan, json_object());
	}
	for (;;) {
		await_event(&listener);
		check_cards(&listener);
		scan_report(&listener.scan, json_object());
	}
}
