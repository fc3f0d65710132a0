/* Lays a simulated host out as sys, proc and dev below a directory, as the drivers would. */
#pragma once

#include "spec.h"

/* A copy of the description, in the root, for the stand-in NVML. */
#define TREE_SPEC_FILE "host.json"

/*
 * Root gets real device nodes with no driver behind them: an open that is allowed fails with ENXIO.
 * Anyone else gets empty files.
 */
bool tree_build(const Spec *spec, const char *root, GError **error);
