/*
 * NVIDIA's management library, loaded at run time. Any call may block in the driver for ever, so
 * only the probe's child comes here. Every symbol and every answer is optional.
 */
#pragma once

#include "core/gpu.h"

typedef struct Nvml Nvml;

Nvml *nvml_open(GError **error);
void nvml_close(Nvml *nvml);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Nvml, nvml_close)

/* Fills in what NVML knows of the card at gpu->pci, and leaves the other fields as they are. */
void nvml_describe(const Nvml *nvml, Gpu *gpu);
