#include "core/demand.h"

#include "base/array.h"
#include "base/text.h"
#include "core/rights.h"

static void demand_free(void *data)
{
	Demand *demand = data;

	placement_free(demand->placement);
	g_sequence_free(demand->times);
	g_free(demand->key);
	g_free(demand);
}

GHashTable *demands_new(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, demand_free);
}

static unsigned quota_of(const Tenant *tenant)
{
	return tenant ? MIN(tenant->max_gpus, tenant->max_gpus_per_user) : UNLIMITED;
}

static bool check_limits(const Tenant *tenant, const Request *request, GError **error)
{
	const unsigned quota = quota_of(tenant);

	if (tenant && MAX(request->count, 1) > quota)
		return fail(error, ERROR_IMPOSSIBLE, "the tenant %s may hold at most %u GPU%s%s",
			    tenant->name, quota, plural(quota),
			    quota == tenant->max_gpus ? " (max-gpus)"
						      : " for each user (max-gpus-per-user)");
	if (!tenant || !tenant->max_time || request->time <= tenant->max_time)
		return true;
	g_autofree char *most = duration_format(tenant->max_time);

	return fail(error, ERROR_IMPOSSIBLE,
		    "a lease of the tenant %s may last at most %s (max-time)", tenant->name, most);
}

/* Each text goes in with its length, so that no two requests can look alike. */
static char *make_key(const GPtrArray *labels, const Request *request, unsigned quota)
{
	GString *key = g_string_new(NULL);

	g_string_printf(key, "%u %u", request->count, request->count == REQUEST_ALL ? quota : 0);
	array_foreach(const Label, label, labels)
		g_string_append_printf(key, " l%zu:%s", strlen(label->name), label->name);
	array_foreach(const char, text, request->matches)
		g_string_append_printf(key, " m%zu:%s", strlen(text), text);
	array_foreach(const char, text, request->preferences)
		g_string_append_printf(key, " p%zu:%s", strlen(text), text);
	return g_string_free(key, FALSE);
}

static unsigned capacity_where(const Placement *placement, bool (*counts)(const Gpu *gpu),
			       bool capped)
{
	g_autoptr(GPtrArray) gpus = g_ptr_array_new();

	array_foreach(Gpu, gpu, placement->gpus)
		if (counts(gpu))
			g_ptr_array_add(gpus, gpu);
	return capped ? placement_capacity(placement, gpus) : gpus->len;
}

static bool fail_as_impossible(const Placement *placement, const Request *request,
			       const Tenant *tenant, const Inventory *inventory, GError **error)
{
	const unsigned most = capacity_where(placement, gpu_may_return, true);
	const bool capped = most < capacity_where(placement, gpu_may_return, false);
	g_autoptr(GPtrArray) own = g_ptr_array_new();
	g_autoptr(GString) narrowed = g_string_new(NULL);

	array_foreach(Gpu, gpu, inventory->gpus)
		if (!gpu->ignored && (!tenant || labels_include_gpu(tenant->labels, gpu)))
			g_ptr_array_add(own, gpu);
	if (capped)
		g_string_printf(narrowed,
				", and its labels give a lease at most %u (max-number-gpus)", most);
	else if (placement->gpus->len < own->len)
		g_string_printf(narrowed, ", and the request's labels and patterns leave it %u",
				most);
	g_autofree char *wanted = request_describe(request), *host = gpus_describe(own);

	return fail(error, ERROR_IMPOSSIBLE, "cannot lease %s: %s%s has %s%s; see 'gpuward %s'",
		    wanted, tenant ? "the tenant " : "this host", tenant ? tenant->name : "", host,
		    narrowed->str, narrowed->len ? "explain" : "list");
}

/* Takes the labels. */
static Demand *demand_new(GPtrArray *labels, const Wish *wish, const Inventory *inventory,
			  GError **error)
{
	const Request *request = wish->request;
	g_autoptr(Placement) placement = placement_new(labels, request, inventory);
	const unsigned in_service = capacity_where(placement, gpu_in_service, true);
	const unsigned count = request->count ?: MAX(MIN(in_service, quota_of(wish->tenant)), 1);

	if (count > capacity_where(placement, gpu_may_return, true)) {
		fail_as_impossible(placement, request, wish->tenant, inventory, error);
		return NULL;
	}
	Demand *demand = g_new(Demand, 1);

	*demand = (Demand){
		.placement = g_steal_pointer(&placement),
		.count = count,
		.stalled = count > in_service,
		.times = g_sequence_new(NULL),
	};
	return demand;
}

static int by_time(const void *a, const void *b, void *unused)
{
	const gint64 left = ((const Wish *)a)->time, right = ((const Wish *)b)->time;

	return (left > right) - (left < right);
}

bool wish_resolve(Wish *wish, GHashTable *demands, const Policy *policy, const Inventory *inventory,
		  GError **error)
{
	const Request *request = wish->request;
	const Tenant *tenant = wish->tenant = policy_tenant(policy, request->tenant);
	g_autoptr(GPtrArray) labels = rights_labels(policy, request, error);

	if (!labels || !check_limits(tenant, request, error))
		return false;
	g_autofree char *key = make_key(labels, request, quota_of(tenant));

	wish->demand = g_hash_table_lookup(demands, key);
	if (!wish->demand) {
		if (!(wish->demand = demand_new(g_steal_pointer(&labels), wish, inventory, error)))
			return false;
		wish->demand->key = g_steal_pointer(&key);
		g_hash_table_insert(demands, wish->demand->key, wish->demand);
	}
	wish->time = request->time ?: (tenant ? tenant->max_time : 0) ?: FOREVER;
	wish->time_place = g_sequence_insert_sorted(wish->demand->times, wish, by_time, NULL);
	return true;
}

void wish_release(Wish *wish, GHashTable *demands)
{
	g_sequence_remove(wish->time_place);
	if (g_sequence_is_empty(wish->demand->times))
		g_hash_table_remove(demands, wish->demand->key);
}

bool wish_is_over_user_quota(const Wish *wish)
{
	return turn_user_holds(&wish->turn) + wish->demand->count > wish->tenant->max_gpus_per_user;
}

bool wish_is_over_quota(const Wish *wish)
{
	return wish->tenant &&
	       (wish_is_over_user_quota(wish) ||
		turn_tenant_holds(&wish->turn) + wish->demand->count > wish->tenant->max_gpus);
}

char *wish_describe_quota(const Wish *wish)
{
	const Tenant *tenant = wish->tenant;

	if (!wish_is_over_quota(wish))
		return NULL;
	if (wish_is_over_user_quota(wish))
		return g_strdup_printf("over quota: %s holds %u of the %u that each user of %s may "
				       "(max-gpus-per-user)",
				       wish->request->user->name, turn_user_holds(&wish->turn),
				       tenant->max_gpus_per_user, tenant->name);
	return g_strdup_printf("over quota: the tenant %s holds %u of its %u GPU%s (max-gpus)",
			       tenant->name, turn_tenant_holds(&wish->turn), tenant->max_gpus,
			       plural(tenant->max_gpus));
}
