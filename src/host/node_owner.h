/* Which GPUs some files are the device nodes of, by whatever name or link they go. */
#pragma once

#include "core/inventory.h"
#include "host/host.h"

/* 0 if there is no such device. The path is the host's, or ours for it. */
dev_t node_owner_device(const Host *host, const char *path);

bool node_owner_has(const Gpu *gpu, dev_t device);

/*
 * The GPU that has the most of these paths, or NULL if none has any. MIG slices have some in
 * common.
 */
Gpu *node_owner_of(const Host *host, const Inventory *inventory, const GPtrArray *paths);
