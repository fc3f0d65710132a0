/* `gpuward export gres`. */
#pragma once

#include "core/inventory.h"
#include "host/host.h"

/* As typed; each may be NULL. */
typedef struct {
	const char *output, *check, *node, *version, *json;
} GresOptions;

bool export_gres(const GresOptions *options, const Host *host, const Inventory *inventory,
		 GError **error);
