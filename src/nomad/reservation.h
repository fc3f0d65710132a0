/* A reservation, on its way to the daemon and back. No I/O. */
#pragma once

#include "nomad/claims.h"
#include "nomad/config.h"

/*
 * The daemon's `reserve` for these devices. The claim is NULL if the API has not told it, and `why`
 * says why.
 */
json_t *reservation_ask(const Config *config, const json_t *offers, json_t *ids, const Claim *claim,
			const char *why, GError **error);

/* The JSON of a Reserved message, from the daemon's grant. */
json_t *reservation_render(const Config *config, const json_t *offers, const json_t *grant);
