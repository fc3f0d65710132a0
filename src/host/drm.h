/* A device's cardX and renderDY. Their numbers follow nothing but the order in which drivers load.
 */
#pragma once

#include "host/host.h"

unsigned drm_major(const Host *host);

/* Appends, as Node, the nodes of the device whose sysfs directory is `path`. */
void drm_add_nodes(const Host *host, const char *path, GPtrArray *nodes);
