/*
 * Reading a host's GPUs. This can block in a driver, so it runs only in the probe's child, and
 * tells what it learns as findings: JSON objects that are merged, later ones over earlier ones.
 */
#pragma once

#include "core/inventory.h"
#include "host/host.h"

/* `report` takes each finding. What needs no driver call comes first. */
void discovery_run(const Host *host, void (*report)(json_t *finding, void *data), void *data);

/* These read merged findings, whole or not. */
bool discovery_is_complete(const json_t *findings);
Inventory *discovery_inventory(json_t *findings);
