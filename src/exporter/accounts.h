/* The metrics by user and tenant. However many of those there are, the series are bounded. */
#pragma once

#include "base/json.h"
#include "exporter/page.h"

void accounts_add(Page *page, const json_t *status);
