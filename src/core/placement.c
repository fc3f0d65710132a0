#include "core/placement.h"

#include "base/array.h"
#include "base/text.h"

enum {
	MAX_HOLDERS_NAMED = 3
};

static unsigned count_usable(const Pool *pool)
{
	unsigned count = 0;

	array_foreach(const Gpu, gpu, pool->inventory->gpus)
		count += !gpu->fault;
	return count;
}

static unsigned count_wanted(const Pool *pool, const Request *request)
{
	return request->count == REQUEST_ALL ? MAX(count_usable(pool), 1) : request->count;
}

static GPtrArray *list_free(const Pool *pool)
{
	GPtrArray *gpus = g_ptr_array_new();

	array_foreach(Gpu, gpu, pool->inventory->gpus)
		if (!gpu->fault && !pool_holder(pool, gpu))
			g_ptr_array_add(gpus, gpu);
	return gpus;
}

bool placement_possible(const Pool *pool, const Request *request, GError **error)
{
	if (count_wanted(pool, request) <= count_usable(pool))
		return true;
	g_autofree char *wanted = request_describe(request);
	g_autofree char *host = inventory_describe(pool->inventory);

	return fail(error, ERROR_IMPOSSIBLE,
		    "cannot lease %s: this host has %s; see 'gpuward list'", wanted, host);
}

GPtrArray *placement_choose(const Pool *pool, const Request *request, GError **error)
{
	if (!placement_possible(pool, request, error))
		return NULL;
	g_autoptr(GPtrArray) gpus = list_free(pool);
	unsigned wanted = count_wanted(pool, request);

	if (gpus->len < wanted) {
		g_autofree char *use = placement_describe_use(pool);

		fail(error, ERROR_BUSY, "%s", use);
		return NULL;
	}
	g_ptr_array_set_size(gpus, (int)wanted);
	return g_steal_pointer(&gpus);
}

char *placement_describe_use(const Pool *pool)
{
	g_autoptr(GPtrArray) free_gpus = list_free(pool);
	const unsigned usable = count_usable(pool), leases = pool->leases->len;
	const unsigned named = MIN(leases, MAX_HOLDERS_NAMED);
	GString *text = g_string_new(NULL);

	g_string_printf(text, "%u of %u GPU%s free", free_gpus->len, usable, plural(usable));
	for (unsigned i = 0; i < named; i++) {
		const Lease *lease = pool->leases->pdata[i];
		const char *joint = i == 0 ? "; in use by" : i == leases - 1 ? " and" : ",";

		g_string_append_printf(text, "%s %s (lease " LEASE_ID ")", joint,
				       lease->request->user, lease->id);
	}
	if (leases > named)
		g_string_append_printf(text, " and %u more", leases - named);
	return g_string_free(text, FALSE);
}
