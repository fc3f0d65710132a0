/*
 * What a container needs of NVIDIA's driver besides device nodes: libraries, programs and the hooks
 * that link them. The Container Toolkit lists those in its CDI spec, and gpuward never does.
 */
#pragma once

#include "base/json.h"

/*
 * The edits that its spec makes to every container, less the nodes; or NULL. It is read at each
 * call. `warnings` gets what is wrong with it, each with its cure. The version may be NULL.
 */
json_t *toolkit_edits(const char *driver_version, json_t *warnings);
