/* What the files of the stand-in libnvidia-ml.so.1 share. A handle is its device's name. */
#pragma once

#include "driver.h"
#include "host/discovery/nvml_abi.h"

/* NVIDIA's header is the declaration of each exported function. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#define API __attribute__((visibility("default")))

/*
 * Notes a call in nvml.log, and looks its answer up; this may be where it hangs. `device` may be
 * NULL, and `index` UNKNOWN. On success *values, if asked for, is a list that the caller owns.
 */
NvmlCode nvml_answer(const char *device, const char *function, gint64 index, json_t **values);
