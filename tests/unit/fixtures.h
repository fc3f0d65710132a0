/* What the unit tests build their cases from. */
#pragma once

#include "core/policy.h"
#include "core/pool.h"

/* Registers each row of a table, which has a `name`, as a test. */
#define ADD_ROWS(prefix, rows, test)                                                       \
	for (size_t row_ = 0; row_ < G_N_ELEMENTS(rows); row_++) {                         \
		g_autofree char *path_ = g_strconcat(prefix "/", (rows)[row_].name, NULL); \
		g_test_add_data_func(path_, &(rows)[row_], test);                          \
	}

/* Cards of 16 GiB, "GPU-0", "GPU-1" and so on, whose node numbers run the other way. */
Inventory *some_gpus(unsigned count);
Pool *pool_of(unsigned count);

/* As the host "node-1" reads it. It must be valid. */
Policy *policy_of(const char *yaml);

Request *request_by(const char *user, unsigned count);
Lease *lease_on(gint64 id, const char *user, const GPtrArray *gpus);
