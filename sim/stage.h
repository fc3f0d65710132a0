/*
 * The directory in which a simulated host lives. For root, a temporary one is a tmpfs in a mount
 * namespace of our own, so that its nodes work whatever /tmp allows, and can also be our /dev.
 */
#pragma once

#include "base/error.h"

typedef struct {
	char *path;
	bool temporary, mounted;
} Stage;

/* NULL makes a temporary directory. A named one must be new or empty, and is kept. */
Stage *stage_new(const char *path, GError **error);
void stage_free(Stage *stage);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Stage, stage_free)

/* If the stage is mounted: puts its GPU nodes in /dev, in place of any real ones. */
bool stage_cover_dev(const Stage *stage, GError **error);
