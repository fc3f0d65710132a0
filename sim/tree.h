/* Lays a host's image out as sys, proc and dev below a directory. */
#pragma once

#include "base/json.h"

/* A copy of the host's file, in the root. The stand-in NVML follows changes to it. */
#define TREE_HOST_FILE "host.json"

/*
 * Root gets real device nodes with no driver behind them: an open that is allowed fails with ENXIO.
 * Anyone else gets empty files. The image may be a stranger's, and can write nothing outside
 * `root`.
 */
bool tree_build(json_t *image, const json_t *document, const char *root, GError **error);
