/* The parent's side of discovery: findings are JSON objects, merged with later ones on top. */
#pragma once

#include "core/inventory.h"

/* What has become of the child, if the findings are not complete. */
typedef enum { FINDER_BUSY, FINDER_STUCK, FINDER_DIED } FinderState;

bool findings_are_complete(const json_t *findings);
Inventory *findings_to_inventory(json_t *findings, FinderState state);
