/*
 * A host in the form that `gpuward capture` writes: its files, links, directories and nodes, and
 * NVML's answers. A description is turned into one, so that both are simulated alike.
 */
#pragma once

#include "spec.h"

/* Tells the stand-in NVML where the host's file is. */
#define IMAGE_VARIABLE "GPUWARD_SIM_HOST"

/* Answers of NVML that never come. Any other number is an error's code. */
enum { ANSWER_HANGS = -1, ANSWER_CRASHES = -2 };

/* A host's file, of either kind. */
json_t *image_read_document(const char *path, GError **error);
json_t *image_from_document(json_t *document, GError **error);

/* image_sysfs.c and image_nvml.c each fill in their part. */
void image_add_sysfs(json_t *image, const Spec *spec);
void image_add_nvml(json_t *image, const Spec *spec);

/* Takes the value, and puts it in a section under a formatted key. */
void image_put(json_t *image, const char *section, json_t *value, const char *format, ...)
	G_GNUC_PRINTF(4, 5);
