#include "core/placement.h"

#include "base/array.h"
#include "base/text.h"
#include "core/topology.h"

#define MODEST_MEMORY (4LL << 30)

enum {
	MAX_HOLDERS_NAMED = 3
};

static unsigned count_gpus(const Pool *pool, bool (*counts)(const Gpu *gpu))
{
	unsigned count = 0;

	array_foreach(const Gpu, gpu, pool->inventory->gpus)
		count += counts(gpu);
	return count;
}

static unsigned count_wanted(const Pool *pool, const Request *request)
{
	return request->count == REQUEST_ALL ? MAX(count_gpus(pool, gpu_in_service), 1)
					     : request->count;
}

static bool is_drained(const Gpu *gpu)
{
	return gpu->drained && gpu_may_return(gpu);
}

static bool is_silent(const Gpu *gpu)
{
	return gpu->silent && !gpu->drained && gpu_may_return(gpu);
}

static GPtrArray *list_free(const Pool *pool)
{
	GPtrArray *gpus = g_ptr_array_new();

	array_foreach(Gpu, gpu, pool->inventory->gpus)
		if (gpu_in_service(gpu) && !pool_holder(pool, gpu))
			g_ptr_array_add(gpus, gpu);
	return gpus;
}

bool placement_possible(const Pool *pool, const Request *request, GError **error)
{
	if (count_wanted(pool, request) <= count_gpus(pool, gpu_may_return))
		return true;
	g_autofree char *wanted = request_describe(request);
	g_autofree char *host = inventory_describe(pool->inventory);

	return fail(error, ERROR_IMPOSSIBLE,
		    "cannot lease %s: this host has %s; see 'gpuward list'", wanted, host);
}

bool placement_is_stalled(const Pool *pool, const Request *request)
{
	return count_wanted(pool, request) > count_gpus(pool, gpu_in_service);
}

/* Integrated graphics come first in PCI order, and are rarely what anyone means. */
static bool is_modest(const Gpu *gpu)
{
	return !gpu_is_from(gpu, VENDOR_NVIDIA) && gpu->memory_bytes <= MODEST_MEMORY;
}

static void spare_the_modest(GPtrArray *gpus, unsigned wanted)
{
	unsigned others = 0;

	array_foreach(const Gpu, gpu, gpus)
		others += !is_modest(gpu);
	for (unsigned i = gpus->len; others >= wanted && i-- > 0;)
		if (is_modest(gpus->pdata[i]))
			g_ptr_array_remove_index(gpus, i);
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
	spare_the_modest(gpus, wanted);
	topology_choose(gpus, wanted);
	return g_steal_pointer(&gpus);
}

char *placement_describe_use(const Pool *pool)
{
	g_autoptr(GPtrArray) free_gpus = list_free(pool);
	const unsigned drained = count_gpus(pool, is_drained), silent = count_gpus(pool, is_silent);
	const unsigned usable = count_gpus(pool, gpu_may_return), leases = pool->leases->len;
	const unsigned named = MIN(leases, MAX_HOLDERS_NAMED);
	GString *text = g_string_new(NULL);

	g_string_printf(text, "%u of %u GPU%s free", free_gpus->len, usable, plural(usable));
	if (drained)
		g_string_append_printf(text, ", %u drained until 'gpuward resume'", drained);
	if (silent)
		g_string_append_printf(text, ", %u whose driver does not answer", silent);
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
