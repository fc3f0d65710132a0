/*
 * NVIDIA's management library, loaded at run time. Any call may block in the driver for ever, so
 * only a child comes here. Every symbol and every answer is optional, and each goes into a capture.
 *
 * Functions are named without "nvmlDeviceGet".
 */
#pragma once

#include "host/discovery/nvml_abi.h"
#include "host/discovery/scan.h"

typedef struct {
	const Scan *scan;
	void *library;
	NvmlCode state; /* of its start */
} Nvml;

/* Starts it at the first call. If that has failed, a warning has said why. */
const Nvml *nvml_get(const Scan *scan);

const char *nvml_explain(const Nvml *nvml, NvmlCode code);

/* The version of the driver that the library belongs to, or NULL. It need not have started. */
char *nvml_library_version(const Nvml *nvml);

/* Calls any function by its full name. `Parameters` are their types, in parentheses. */
#define NVML_CALL(nvml, name, Parameters, ...)                                \
	({                                                                    \
		NvmlCode(*function_) Parameters = nvml_symbol(nvml, name);    \
		function_ ? function_(__VA_ARGS__) : CODE_FUNCTION_NOT_FOUND; \
	})

void *nvml_symbol(const Nvml *nvml, const char *name);

/* A card, or a MIG slice of one. */
typedef struct {
	const Nvml *nvml;
	void *handle;
	char name[32];	  /* in a capture */
	NvmlCode trouble; /* CODE_GPU_IS_LOST or CODE_RESET_REQUIRED, if any answer was */
} NvmlDevice;

NvmlCode nvml_open_card(const Nvml *nvml, const char *address, NvmlDevice *card);
NvmlCode nvml_open_slice(NvmlDevice *card, unsigned index, NvmlDevice *slice);

/* For a child that does no discovery: starts the library, and opens a card. */
bool nvml_reach(const Host *host, const char *address, NvmlDevice *card, GError **error);

/* These give NULL, UNKNOWN or false if there is no answer. */
char *nvml_text(NvmlDevice *device, const char *function);
gint64 nvml_number(NvmlDevice *device, const char *function);
bool nvml_pair(NvmlDevice *device, const char *function, unsigned *first, unsigned *second);
gint64 nvml_memory(NvmlDevice *device);
gint64 nvml_reserved_memory(NvmlDevice *device);
gint64 nvml_link_number(NvmlDevice *device, const char *function, unsigned link);
char *nvml_link_peer(NvmlDevice *device, unsigned link);

/*
 * The card's processes of one kind ("Compute", "Graphics" or "MPSCompute") as AbiProcess, or NULL.
 * They never go into a capture.
 */
GArray *nvml_processes(const NvmlDevice *card, const char *kind);
