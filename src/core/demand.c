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

static bool fail_for_quota(const Tenant *tenant, GError **error)
{
	const unsigned quota = tenant_quota(tenant);

	return fail(error, ERROR_IMPOSSIBLE, "the tenant %s may hold at most %u GPU%s%s",
		    tenant->name, quota, plural(quota),
		    quota == tenant->max_gpus ? " (max-gpus)"
					      : " for each user (max-gpus-per-user)");
}

static bool check_limits(const Tenant *tenant, const Request *request, GError **error)
{
	if ((request->shared ? 1 : MAX(request->count, 1)) > tenant_quota(tenant))
		return fail_for_quota(tenant, error);
	if (!tenant || !tenant->max_time || request->time <= tenant->max_time)
		return true;
	g_autofree char *most = duration_format(tenant->max_time);

	return fail(error, ERROR_IMPOSSIBLE,
		    "a lease of the tenant %s may last at most %s (max-time)", tenant->name, most);
}

static void write_texts(GString *key, char kind, const GPtrArray *texts)
{
	array_foreach(const char, text, texts)
		g_string_append_printf(key, " %c%zu:%s", kind, strlen(text), text);
}

/* Each text goes in with its length, so that no two requests can look alike. */
static char *make_key(const GPtrArray *labels, const Request *request, const Policy *policy)
{
	const unsigned quota = tenant_quota(policy_tenant(policy, request->tenant));
	GString *key = g_string_new(NULL);

	g_string_printf(key, "%u %u", request->count, request->count == REQUEST_ALL ? quota : 0);
	portion_write_key(request, policy, key);
	array_foreach(const Label, label, labels)
		g_string_append_printf(key, " l%zu:%s", strlen(label->name), label->name);
	write_texts(key, 'm', request->matches);
	write_texts(key, 'a', request->alternatives);
	write_texts(key, 'p', request->preferences);
	if (request_only(request))
		write_texts(key, 'o', request_only(request));
	if (request->assignment)
		g_string_append_printf(key, " h%d", request->holder);
	return g_string_free(key, FALSE);
}

typedef enum { IN_SERVICE, MAY_RETURN } Fitness;

/* If the GPUs that are so fit were free. */
static unsigned capacity_where(const Placement *placement, const Pool *pool, Fitness fitness)
{
	g_auto(Rooms) rooms = rooms_new(placement, pool, placement->portion.count);

	array_foreach(Gpu, gpu, placement->gpus)
		if (fitness == IN_SERVICE ? pool_in_service(pool, gpu) : gpu_may_return(gpu))
			rooms_add(&rooms, gpu, WITH_NO_LEASES);
	return rooms_capacity(&rooms);
}

/* Of the GPUs that would do but for the portion, one that is shared is the most telling. */
static char *describe_misfit(const Placement *placement, const GPtrArray *gpus)
{
	const Gpu *example = NULL;

	array_foreach(const Gpu, gpu, gpus) {
		g_autofree char *mismatch = placement_mismatch(placement, gpu);

		if (!mismatch && !placement_allows(placement, gpu) && gpu_may_return(gpu) &&
		    (!example || (gpu->sharing && (!example->sharing || example->ineligible))))
			example = gpu;
	}
	g_autofree char *objection = example ? placement_objection(placement, example) : NULL;

	return example ? g_strdup_printf(", and GPU %u will not do: %s", example->index, objection)
		       : NULL;
}

/* NULL unless that is all that keeps the GPUs of its labels from the request. */
static char *describe_delegated(const Placement *placement, const GPtrArray *own)
{
	const char *scheduler = NULL;
	unsigned labelled = 0, count = 0;

	array_foreach(const Gpu, gpu, own) {
		if (placement->labels->len > 0 && !labels_include_gpu(placement->labels, gpu))
			continue;
		labelled++;
		if (!gpu_is_kept_from(gpu, holder_name(placement->holder)))
			continue;
		scheduler = !scheduler || g_str_equal(scheduler, gpu->delegate) ? gpu->delegate
										: "schedulers";
		count++;
	}
	return count > 0 && placement->gpus->len + count == labelled
		       ? g_strdup_printf(", with %u delegated to %s", count, scheduler)
		       : NULL;
}

/* Why fewer of `own` will do than there are, or NULL. */
static char *describe_narrowing(const Placement *placement, const Pool *pool, const GPtrArray *own)
{
	const unsigned most = capacity_where(placement, pool, MAY_RETURN);
	g_autoptr(GPtrArray) working = g_ptr_array_new();

	array_foreach(Gpu, gpu, placement->gpus)
		if (gpu_may_return(gpu))
			g_ptr_array_add(working, gpu);
	const unsigned capped = placement_capacity(placement, working);

	if (most < capped && capped >= placement->portion.count)
		return g_strdup_printf(
			", of which one lease can share only %u, given their sizes and MPS daemons",
			most);
	if (capped < working->len)
		return g_strdup_printf(", and its labels give a lease at most %u (max-number-gpus)",
				       capped);
	if (placement->gpus->len == own->len)
		return NULL;
	return describe_delegated(placement, own) ?: describe_misfit(placement, own)
		       ?: g_strdup_printf(", and the request's labels and patterns leave it %u",
					  most);
}

static bool fail_as_impossible(const Placement *placement, const Wish *wish, const Pool *pool,
			       GError **error)
{
	const Tenant *tenant = wish->tenant;
	g_autoptr(GPtrArray) own = g_ptr_array_new();

	array_foreach(Gpu, gpu, pool->inventory->gpus)
		if (!gpu->ignored && (!tenant || labels_include_gpu(tenant->labels, gpu)))
			g_ptr_array_add(own, gpu);
	g_autofree char *wanted = request_describe(wish->request), *host = gpus_describe(own);
	g_autofree char *narrowing = describe_narrowing(placement, pool, own);

	return fail(error, ERROR_IMPOSSIBLE, "cannot lease %s: %s%s has %s%s; see 'gpuward %s'",
		    wanted, tenant ? "the tenant " : "this host", tenant ? tenant->name : "", host,
		    narrowing ?: "", narrowing ? "explain" : "list");
}

/* A share weighs more on a smaller GPU, and which one it gets is not known yet. */
static gint64 heaviest(const Placement *placement, unsigned slot)
{
	gint64 most = 1;

	if (!placement->portion.shared)
		return WHOLE_GPU;
	array_foreach(const Gpu, gpu, placement->gpus) {
		const Share share = portion_share(&placement->portion, slot, gpu);

		if (share.memory == MEMORY_ANY || share.memory <= sharing_memory(gpu))
			most = MAX(most, share.weight);
	}
	return most;
}

static gint64 weigh(const Placement *placement, unsigned count)
{
	gint64 weight = 0;

	for (unsigned slot = 0; slot < count; slot++)
		weight += heaviest(placement, slot);
	return weight;
}

/* Takes the labels. */
static Demand *demand_new(GPtrArray *labels, const Wish *wish, const Policy *policy,
			  const Pool *pool, GError **error)
{
	g_autoptr(Placement) placement =
		placement_new(labels, wish->request, policy, pool->inventory);
	const gint64 quota = placement->portion.quota, affordable = quota / heaviest(placement, 0);
	const unsigned in_service = capacity_where(placement, pool, IN_SERVICE);
	const unsigned count = wish->request->count ?: MAX(MIN(in_service, affordable), 1);

	if (count > capacity_where(placement, pool, MAY_RETURN)) {
		fail_as_impossible(placement, wish, pool, error);
		return NULL;
	}
	const gint64 weight = weigh(placement, count);

	if (wish->tenant && weight > quota) {
		fail_for_quota(wish->tenant, error);
		return NULL;
	}
	Demand *demand = g_new(Demand, 1);

	*demand = (Demand){
		.placement = g_steal_pointer(&placement),
		.count = count,
		.weight = weight,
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

bool wish_resolve(Wish *wish, GHashTable *demands, const Policy *policy, const Pool *pool,
		  GError **error)
{
	const Request *request = wish->request;
	const Tenant *tenant = wish->tenant = policy_tenant(policy, request->tenant);
	g_autoptr(GPtrArray) labels = rights_labels(policy, request, error);

	if (!labels || !check_limits(tenant, request, error) ||
	    !portion_check_limits(request, tenant, error))
		return false;
	g_autofree char *key = make_key(labels, request, policy);

	wish->demand = g_hash_table_lookup(demands, key);
	if (!wish->demand) {
		if (!(wish->demand =
			      demand_new(g_steal_pointer(&labels), wish, policy, pool, error)))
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
	return turn_user_holds(&wish->turn) + wish->demand->weight >
	       wish->tenant->max_gpus_per_user * WHOLE_GPU;
}

bool wish_is_over_quota(const Wish *wish)
{
	return wish->tenant && (wish_is_over_user_quota(wish) ||
				turn_tenant_holds(&wish->turn) + wish->demand->weight >
					wish->tenant->max_gpus * WHOLE_GPU);
}

bool wish_shares_quota(const Wish *wish, const Request *other)
{
	return g_strcmp0(wish->request->tenant, other->tenant) == 0 &&
	       (!wish_is_over_user_quota(wish) ||
		g_str_equal(wish->request->user->name, other->user->name));
}

/* To two decimals, and rounded up, so that a little never shows as nothing. */
static double in_gpus(gint64 weight)
{
	const gint64 hundredths = (weight * 100 + WHOLE_GPU - 1) / WHOLE_GPU;

	return (double)hundredths / 100;
}

char *wish_describe_quota(const Wish *wish)
{
	const Tenant *tenant = wish->tenant;

	if (!wish_is_over_quota(wish))
		return NULL;
	if (wish_is_over_user_quota(wish))
		return g_strdup_printf("over quota: %s holds %g of the %u that each user of %s may "
				       "(max-gpus-per-user)",
				       wish->request->user->name,
				       in_gpus(turn_user_holds(&wish->turn)),
				       tenant->max_gpus_per_user, tenant->name);
	return g_strdup_printf("over quota: the tenant %s holds %g of its %u GPU%s (max-gpus)",
			       tenant->name, in_gpus(turn_tenant_holds(&wish->turn)),
			       tenant->max_gpus, plural(tenant->max_gpus));
}
