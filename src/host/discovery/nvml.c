#include "host/discovery/nvml.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>

#include "base/units.h"

#define LIBRARY "libnvidia-ml.so"

void *nvml_symbol(const Nvml *nvml, const char *name)
{
	return nvml->library ? dlsym(nvml->library, name) : NULL;
}

const char *nvml_explain(const Nvml *nvml, NvmlCode code)
{
	const char *(*error_string)(NvmlCode) = nvml_symbol(nvml, "nvmlErrorString");

	return error_string ? error_string(code) : "unknown error";
}

/* Takes the value. In a capture, an answer is a list of values, or the code of a failure. */
static bool note(const Nvml *nvml, const char *key, NvmlCode code, json_t *value)
{
	g_autoptr(json_t) taken = value;

	scan_record(nvml->scan, "nvml", key,
		    code == CODE_SUCCESS ? json_incref(taken) : json_integer(code));
	return code == CODE_SUCCESS;
}

/* What a capture is left with if the answer never comes. */
static void note_asking(const Nvml *nvml, const char *key)
{
	scan_record(nvml->scan, "nvml", key, json_integer(-1));
}

static void *start(void *scan)
{
	Nvml *nvml = g_new(Nvml, 1);

	*nvml = (Nvml){ .scan = scan, .library = dlopen(LIBRARY ".1", RTLD_LAZY) };
	g_autofree char *warning =
		nvml->library ? NULL : g_strdup_printf("cannot load NVML: %s", dlerror());

	note_asking(nvml, "Init");
	nvml->state = NVML_CALL(nvml, "nvmlInit_v2", (void));
	if (!note(nvml, "Init", nvml->state, json_array()) && !warning)
		warning = g_strdup_printf("cannot start NVML: %s (%d)",
					  nvml_explain(nvml, nvml->state), nvml->state);
	if (warning)
		scan_warn(scan, warning);
	return nvml;
}

const Nvml *nvml_get(const Scan *scan)
{
	static GOnce once = G_ONCE_INIT;

	return g_once(&once, start, (void *)scan);
}

/* The library's file is named for its version, and its own answer has CUDA's version in front. */
static char *find_library_version(const Nvml *nvml)
{
	char text[ABI_TEXT_SIZE + 1] = "";
	Dl_info place = { 0 };

	if (NVML_CALL(nvml, "nvmlSystemGetNVMLVersion", (char *, unsigned), text, ABI_TEXT_SIZE) ==
		    CODE_SUCCESS &&
	    strchr(text, '.'))
		return g_strdup(strchr(text, '.') + 1);
	dladdr(nvml_symbol(nvml, "nvmlInit_v2"), &place);
	g_autofree char *file = place.dli_fname ? realpath(place.dli_fname, NULL) : NULL;
	const char *name = file ? g_strrstr(file, LIBRARY ".") : NULL;
	const char *version = name ? name + strlen(LIBRARY ".") : "";

	return strchr(version, '.') ? g_strdup(version) : NULL;
}

char *nvml_library_version(const Nvml *nvml)
{
	char *version = find_library_version(nvml);

	if (version)
		note(nvml, "LibraryVersion", CODE_SUCCESS, json_pack("[o]", json_text(version)));
	return version;
}

/* Takes the value. */
static bool answered(NvmlDevice *device, const char *function, gint64 index, NvmlCode code,
		     json_t *value)
{
	g_autofree char *key =
		index == UNKNOWN ? g_strdup_printf("%s %s", device->name, function)
				 : g_strdup_printf("%s %s %d", device->name, function, (int)index);

	if (code == CODE_GPU_IS_LOST || code == CODE_RESET_REQUIRED)
		device->trouble = code;
	return note(device->nvml, key, code, value);
}

#define GET(device, function, Parameters, ...)                                         \
	({                                                                             \
		g_autofree char *name_ = g_strconcat("nvmlDeviceGet", function, NULL); \
		NVML_CALL((device)->nvml, name_, Parameters, __VA_ARGS__);             \
	})

NvmlCode nvml_open_card(const Nvml *nvml, const char *address, NvmlDevice *card)
{
	static const char function[] = "HandleByPciBusId_v2";

	*card = (NvmlDevice){ .nvml = nvml };
	g_strlcpy(card->name, address, sizeof(card->name));
	g_autofree char *key = g_strjoin(" ", address, function, NULL);

	note_asking(nvml, key);
	const NvmlCode code = GET(card, function, (const char *, void **), address, &card->handle);

	answered(card, function, UNKNOWN, code, json_array());
	return code;
}

static void *start_quiet_scan(void *host)
{
	static Scan scan;

	scan_init(&scan, host, open("/dev/null", O_WRONLY | O_CLOEXEC), 0);
	return &scan;
}

bool nvml_reach(const Host *host, const char *address, NvmlDevice *card, GError **error)
{
	static GOnce once = G_ONCE_INIT;
	const Nvml *nvml = nvml_get(g_once(&once, start_quiet_scan, (void *)host));
	const NvmlCode code = nvml->state ?: nvml_open_card(nvml, address, card);

	return code == CODE_SUCCESS ||
	       fail(error, ERROR_FAILED, "NVML cannot reach the card at %s: %s (%d)", address,
		    nvml_explain(nvml, code), code);
}

NvmlCode nvml_open_slice(NvmlDevice *card, unsigned index, NvmlDevice *slice)
{
	static const char function[] = "MigDeviceHandleByIndex";

	*slice = (NvmlDevice){ .nvml = card->nvml };
	g_snprintf(slice->name, sizeof(slice->name), "%s/%u", card->name, index);
	const NvmlCode code = GET(card, function, (void *, unsigned, void **), card->handle, index,
				  &slice->handle);

	answered(card, function, index, code, json_array());
	return code;
}

char *nvml_text(NvmlDevice *device, const char *function)
{
	char text[ABI_TEXT_SIZE + 1] = "";
	const NvmlCode code = GET(device, function, (void *, char *, unsigned), device->handle,
				  text, ABI_TEXT_SIZE);

	return answered(device, function, UNKNOWN, code, json_pack("[o]", json_text(text))) && *text
		       ? g_strdup(text)
		       : NULL;
}

static gint64 number_if_answered(NvmlDevice *device, const char *function, gint64 index,
				 NvmlCode code, gint64 number)
{
	return answered(device, function, index, code, json_pack("[I]", (json_int_t)number))
		       ? number
		       : UNKNOWN;
}

gint64 nvml_number(NvmlDevice *device, const char *function)
{
	unsigned number = 0;
	const NvmlCode code = GET(device, function, (void *, unsigned *), device->handle, &number);

	return number_if_answered(device, function, UNKNOWN, code, number);
}

bool nvml_pair(NvmlDevice *device, const char *function, unsigned *first, unsigned *second)
{
	*first = *second = 0;
	const NvmlCode code = GET(device, function, (void *, unsigned *, unsigned *),
				  device->handle, first, second);

	return answered(device, function, UNKNOWN, code, json_pack("[i, i]", *first, *second));
}

gint64 nvml_memory(NvmlDevice *device)
{
	static const char function[] = "MemoryInfo";
	AbiMemory memory = { 0 };
	const NvmlCode code = GET(device, function, (void *, AbiMemory *), device->handle, &memory);
	const gint64 total =
		number_if_answered(device, function, UNKNOWN, code, (gint64)memory.total);

	/* Parts with unified memory may answer with a total of 0. */
	return total > 0 ? total : UNKNOWN;
}

gint64 nvml_reserved_memory(NvmlDevice *device)
{
	static const char function[] = "MemoryInfo_v2";
	AbiMemoryV2 memory = { ABI_MEMORY_V2 };
	const NvmlCode code =
		GET(device, function, (void *, AbiMemoryV2 *), device->handle, &memory);

	return number_if_answered(device, function, UNKNOWN, code, (gint64)memory.reserved);
}

gint64 nvml_link_number(NvmlDevice *device, const char *function, unsigned link)
{
	unsigned number = 0;
	const NvmlCode code = GET(device, function, (void *, unsigned, unsigned *), device->handle,
				  link, &number);

	return number_if_answered(device, function, link, code, number);
}

char *nvml_link_peer(NvmlDevice *device, unsigned link)
{
	static const char function[] = "NvLinkRemotePciInfo_v2";
	AbiPciInfo peer = { 0 };
	const NvmlCode code = GET(device, function, (void *, unsigned, AbiPciInfo *),
				  device->handle, link, &peer);
	g_autofree char *address =
		g_strdup_printf("%04x:%02x:%02x.0", peer.domain, peer.bus, peer.device);

	return answered(device, function, link, code, json_pack("[s]", address))
		       ? g_steal_pointer(&address)
		       : NULL;
}

/* Versions 2 and 3 have the same layout. */
GArray *nvml_processes(const NvmlDevice *card, const char *kind)
{
	enum { USUAL = 64, MOST = 1 << 16 };
	g_autoptr(GArray) list = g_array_new(FALSE, TRUE, sizeof(AbiProcess));
	g_autofree char *name = g_strconcat("nvmlDeviceGet", kind, "RunningProcesses_v3", NULL);
	NvmlCode code = CODE_INSUFFICIENT_SIZE;
	unsigned count = 0;

	if (!nvml_symbol(card->nvml, name))
		name[strlen(name) - 1] = '2';
	for (unsigned room = USUAL; code == CODE_INSUFFICIENT_SIZE && room <= MOST; room *= 4) {
		g_array_set_size(list, count = room);
		code = NVML_CALL(card->nvml, name, (void *, unsigned *, void *), card->handle,
				 &count, list->data);
	}
	g_array_set_size(list, MIN(count, list->len));
	return code == CODE_SUCCESS ? g_steal_pointer(&list) : NULL;
}
