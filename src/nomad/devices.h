/*
 * The daemon's offers as Nomad's devices. No I/O.
 *
 * Nomad fills a request from one group, and picks within it at random. So a GPU's shares are in
 * groups of their own type, and each group has at most one share of a GPU: a count always means
 * distinct GPUs.
 */
#pragma once

#include "nomad/config.h"
#include "nomad/names.h"

/*
 * The offer of the GPU that a device's id names, or NULL if we do not serve it. Sets whether it is
 * a share.
 */
const json_t *devices_find(const Config *config, const json_t *offers, const char *id,
			   bool *shared);

/* That of the device `id`, which is this GPU or a share of it. */
char *devices_name_group(const Config *config, const json_t *gpu, const char *id);

/*
 * The JSON of a Fingerprint message. `readings` has the last that is known of each GPU. With an
 * `outage`, that is why no device is healthy.
 */
json_t *devices_fingerprint(const Config *config, const json_t *offers, const json_t *readings,
			    const char *outage);

/* The JSON of a Stats message, for the devices of a fingerprint. */
json_t *devices_stats(const json_t *fingerprint, const json_t *readings, gint64 now);
