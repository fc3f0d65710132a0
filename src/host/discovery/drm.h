/*
 * A device's cardX and renderDY. Their numbers follow nothing but the order in which drivers load.
 */
#pragma once

#include "host/discovery/backend.h"

unsigned drm_major(const Scan *scan);

/* Appends, as Node, the nodes of the device whose sysfs directory is `path`. */
void drm_add_nodes(const Scan *scan, const char *path, GPtrArray *nodes);

const Node *drm_render_node(const GPtrArray *nodes);

/* Gives the card its nodes and its driver's version. Without a render node it has failed. */
void drm_read(Card *card);
