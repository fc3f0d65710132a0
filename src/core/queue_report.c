/* What the queue tells people: why each request waits, and what one would get. */
#include "base/array.h"
#include "base/text.h"
#include "core/pass.h"
#include "core/rights.h"

enum { MAX_HOLDERS_NAMED = 3 };

static void name_holders(GString *text, const GPtrArray *leases)
{
	const unsigned named = MIN(leases->len, MAX_HOLDERS_NAMED);

	for (unsigned i = 0; i < named; i++) {
		const Lease *lease = leases->pdata[i];
		const char *joint = i == 0 ? "; in use by" : i == leases->len - 1 ? " and" : ",";

		/* One with no id is planned, in a succession. */
		if (lease->id)
			g_string_append_printf(text, "%s %s (lease " LEASE_ID ")", joint,
					       lease->request->user->name, lease->id);
		else
			g_string_append_printf(text, "%s another of these containers", joint);
	}
	if (leases->len > named)
		g_string_append_printf(text, " and %u more", leases->len - named);
}

/* "1 of 8 GPUs free, 1 drained until 'gpuward resume'; in use by alice (lease 4)" */
static void describe_use(GString *text, const Pool *pool, const Demand *demand)
{
	g_autoptr(GPtrArray) leases = g_ptr_array_new();
	g_auto(Rooms) rooms = rooms_new(demand->placement, pool, demand->count);
	const bool shared = demand->placement->portion.shared;
	g_autofree char *example = NULL;
	unsigned usable = 0, drained = 0, silent = 0;

	array_foreach(Gpu, gpu, demand->placement->gpus) {
		if (!gpu_may_return(gpu))
			continue;
		const char *objection =
			pool_in_service(pool, gpu) ? rooms_add(&rooms, gpu, WITH_ALL_LEASES) : NULL;

		if (shared && objection && !example)
			example = g_strdup_printf(" (GPU %u: %s)", gpu->index, objection);
		usable++;
		drained += pool_drains(pool, gpu);
		silent += !pool_in_service(pool, gpu) && !pool_drains(pool, gpu);
		array_foreach(Lease, lease, pool_holders(pool, gpu))
			if (!g_ptr_array_find(leases, lease, NULL))
				g_ptr_array_add(leases, lease);
	}
	g_string_append_printf(text, "%u of %u GPU%s %s%s", rooms.found->len, usable,
			       plural(usable), shared ? "with room" : "free", example ?: "");
	if (drained)
		g_string_append_printf(text, ", %u drained until 'gpuward resume'", drained);
	if (silent)
		g_string_append_printf(text, ", %u whose driver does not answer", silent);
	name_holders(text, leases);
}

static char *describe_hold(const Pass *pass, const FreeGpu *entry)
{
	const Request *ahead = entry->held_for->request;
	const gint64 gap = (entry->gap_end - pass->now) / G_TIME_SPAN_MINUTE * G_TIME_SPAN_MINUTE;
	g_autofree char *wanted = request_describe(ahead), *length = duration_format(gap);

	if (gap <= 0)
		return g_strdup_printf("behind %s, who waits for %s", ahead->user->name, wanted);
	return g_strdup_printf("behind %s, who waits for %s (--time %s would fit in before that)",
			       ahead->user->name, wanted, length);
}

/* A pass that also remembers who is ahead, since with no GPU free nobody holds one back. */
typedef struct {
	Pass pass;
	const Wish **first_for; /* by index: the first waiter that wants each GPU */
	GHashTable *met;	/* the demands that have been entered there */
	const Wish *goal;	/* where to stop */
	GHashTable *reasons;	/* optional: for each Wish on the way */
} Walk;

static char *describe_rival(const Walk *walk, const Wish *wish)
{
	const Wish *rival = NULL;

	array_foreach(const Gpu, gpu, wish->demand->placement->gpus) {
		const FreeGpu *hindrance = pass_hindrance(&walk->pass, wish, gpu);

		if (hindrance)
			return describe_hold(&walk->pass, hindrance);
		rival = rival ?: walk->first_for[gpu->index];
	}
	return rival ? describe_hold(&walk->pass, &(FreeGpu){ .held_for = rival }) : NULL;
}

static char *describe_quota(const Pass *pass, const Wish *wish)
{
	const Wish *ahead = pass_quota_hindrance(pass, wish);
	g_autofree char *wanted = ahead ? request_describe(ahead->request) : NULL;

	return wish_describe_quota(wish)
		       ?: ahead
			  ? g_strdup_printf("behind %s, who needs the rest of the quota for %s",
					    ahead->request->user->name, wanted)
			  : NULL;
}

/* The reason of a wish that the walk has come to. */
static char *describe_wait(const Walk *walk, const Wish *wish)
{
	if (pass_admits(&walk->pass, wish))
		return g_strdup("its turn has come");
	char *quota = describe_quota(&walk->pass, wish);

	if (quota)
		return quota;
	g_autofree char *rival = wish->demand->stalled ? NULL : describe_rival(walk, wish);
	GString *text = g_string_new(rival);

	g_string_append(text, rival ? "; " : "");
	describe_use(text, walk->pass.queue->pool, wish->demand);
	return g_string_free(text, FALSE);
}

static bool step(Turn *turn, void *data)
{
	Walk *walk = data;
	Wish *wish = turn->data;

	if (wish == walk->goal)
		return false;
	if (walk->reasons)
		g_hash_table_insert(walk->reasons, wish, describe_wait(walk, wish));
	pass_go_by(&walk->pass, wish);
	if (wish->demand->has_held && g_hash_table_add(walk->met, wish->demand))
		array_foreach(const Gpu, gpu, wish->demand->placement->gpus)
			walk->first_for[gpu->index] = walk->first_for[gpu->index] ?: wish;
	return true;
}

static Walk walk_to(const Queue *queue, const Request *goal, GHashTable *reasons, gint64 now)
{
	Walk walk = {
		.pass = pass_begin(queue, now),
		.first_for = g_new0(const Wish *, queue->pool->inventory->gpus->len),
		.met = g_hash_table_new(NULL, NULL),
		.goal = g_hash_table_lookup(queue->wishes, goal),
		.reasons = reasons,
	};

	turns_walk(queue->turns, step, &walk);
	return walk;
}

static void walk_end(Walk *walk)
{
	pass_end(&walk->pass);
	g_free(walk->first_for);
	g_hash_table_unref(walk->met);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Walk, walk_end)

char *queue_reason(Queue *queue, const Request *request, gint64 now)
{
	g_auto(Walk) walk = walk_to(queue, request, NULL, now);

	return describe_wait(&walk, walk.goal);
}

static bool wants_any(const Wish *wish, const GPtrArray *gpus)
{
	array_foreach(const Gpu, gpu, gpus)
		if (placement_allows(wish->demand->placement, gpu))
			return true;
	return false;
}

static GPtrArray *list_gpus(const Pool *pool, const Lease *lease)
{
	GPtrArray *gpus = g_ptr_array_new();

	array_foreach(Gpu, gpu, pool->inventory->gpus)
		if (lease_covers(lease, gpu) && pool_in_service(pool, gpu))
			g_ptr_array_add(gpus, gpu);
	return gpus;
}

bool queue_wants(const Queue *queue, const Lease *lease, gint64 asked_at)
{
	g_autoptr(GPtrArray) gpus = list_gpus(queue->pool, lease);
	GHashTableIter wishes;
	void *value;

	for (g_hash_table_iter_init(&wishes, queue->wishes);
	     g_hash_table_iter_next(&wishes, NULL, &value);) {
		const Wish *wish = value;

		if (wish->request->asked_at < asked_at && !wish->demand->stalled &&
		    (!wish_is_over_quota(wish) || wish_shares_quota(wish, lease->request)) &&
		    wants_any(wish, gpus))
			return true;
	}
	return false;
}

static int by_deadline(const void *left, const void *right)
{
	const gint64 a = (*(Lease *const *)left)->deadline, b = (*(Lease *const *)right)->deadline;

	return (a > b) - (a < b);
}

static json_t *list_ends(const Pool *pool, const Wish *wish, gint64 now)
{
	g_autoptr(GPtrArray) timed = g_ptr_array_new();
	json_t *ends = json_array();

	array_foreach(const Gpu, gpu, wish->demand->placement->gpus)
		array_foreach(Lease, lease, pool_holders(pool, gpu))
			if (lease->deadline != FOREVER && !g_ptr_array_find(timed, lease, NULL))
				g_ptr_array_add(timed, lease);
	g_ptr_array_sort(timed, by_deadline);
	for (unsigned i = 0; i < MIN(timed->len, MAX_HOLDERS_NAMED); i++)
		json_array_append_new(
			ends, json_integer(MAX(((Lease *)timed->pdata[i])->deadline - now, 0) /
					   MILLISECOND));
	return ends;
}

json_t *queue_place_to_json(Queue *queue, const Request *request, gint64 now)
{
	g_autoptr(GPtrArray) order = turns_forecast(queue->turns);
	const Wish *wish = g_hash_table_lookup(queue->wishes, request);
	guint place = 0;

	g_ptr_array_find(order, &wish->turn, &place);
	return json_pack("{s:i, s:i, s:o, s:o}", "place", place + 1, "waiting", order->len,
			 "reason", json_text_take(queue_reason(queue, request, now)), "ends-ms",
			 list_ends(queue->pool, wish, now));
}

json_t *queue_to_json(Queue *queue, uid_t viewer, const GPtrArray *visible, gint64 now)
{
	g_autoptr(GHashTable) reasons = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(GPtrArray) order = turns_forecast(queue->turns);
	Walk walk = walk_to(queue, NULL, reasons, now);
	json_t *waiters = json_array();
	unsigned place = 0;

	walk_end(&walk);
	array_foreach(const Turn, turn, order) {
		const Wish *wish = turn->data;

		place++;
		if (!request_belongs_to(wish->request, viewer) && !wants_any(wish, visible))
			continue;
		json_t *json = request_show(wish->request, viewer);

		json_object_set_new(json, "place", json_integer(place));
		json_object_set_new(json, "since",
				    json_text_take(moment_format(wish->request->asked_at)));
		json_object_set_new(json, "reason", json_text(g_hash_table_lookup(reasons, wish)));
		json_array_append_new(waiters, json);
	}
	return waiters;
}

/* Why a GPU is not granted, as far as that does not depend on the queue. */
static char *object_to(Rooms *rooms, Gpu *gpu)
{
	const Lease *lease = pool_holder(rooms->pool, gpu);
	char *objection = placement_objection(rooms->placement, gpu);

	if (objection)
		return objection;
	if (gpu_trouble(gpu))
		return g_strdup_printf("it has failed: %s", gpu_trouble(gpu));
	if (gpu->drained)
		return g_strdup("it is drained");
	if (lease && !lease->shares)
		return g_strdup_printf("%s has it (lease " LEASE_ID ")", lease->request->user->name,
				       lease->id);
	return g_strdup(rooms_add(rooms, gpu, WITH_ALL_LEASES));
}

/* Why a free GPU that would do is not granted. */
static char *excuse(const Walk *walk, const GPtrArray *chosen, const Gpu *gpu)
{
	const Wish *wish = walk->goal;

	if (!wish)
		return g_strdup("it is free, but the request is refused");
	const FreeGpu *hindrance = pass_hindrance(&walk->pass, wish, gpu);
	char *quota = describe_quota(&walk->pass, wish);

	if (quota)
		return quota;
	if (hindrance)
		return describe_hold(&walk->pass, hindrance);
	if (!chosen)
		return g_strdup("it is free, but a request gets all its GPUs or none");
	if (wish->request->count != REQUEST_ALL)
		return g_strdup("it is free, and not needed");
	return g_strdup(wish->demand->placement->capped ? "it is past max-number-gpus, or a quota"
							: "it is past the quota");
}

json_t *queue_explain(Queue *queue, Request *request, const GPtrArray *visible, gint64 now,
		      GError **error)
{
	GPtrArray *labels = rights_labels(queue->policy, request, error);

	if (!labels)
		return NULL;
	g_autoptr(Placement) placement =
		placement_new(labels, request, queue->policy, queue->pool->inventory);
	g_autoptr(GError) refusal = NULL;
	const bool possible = queue_add(queue, request, &refusal);
	g_auto(Walk) walk = walk_to(queue, request, NULL, now);
	const bool granted = possible && pass_admits(&walk.pass, walk.goal);
	g_autoptr(GPtrArray) chosen = granted ? pass_choose(&walk.pass, walk.goal) : NULL;
	char *reason = granted	  ? NULL
		       : possible ? describe_wait(&walk, walk.goal)
				  : g_strdup(refusal->message);
	g_auto(Rooms) rooms = rooms_new(placement, queue->pool,
					possible ? walk.goal->demand->count : request->count);
	json_t *gpus = json_array();

	array_foreach(Gpu, gpu, visible) {
		const bool gets = chosen && g_ptr_array_find(chosen, gpu, NULL);
		char *why_not = gets ? NULL : object_to(&rooms, gpu) ?: excuse(&walk, chosen, gpu);
		json_t *json = gpu_to_json(gpu);

		json_object_set_new(json, "granted", json_boolean(gets));
		json_object_set_new(json, "reason", json_text_take(why_not));
		json_array_append_new(gpus, json);
	}
	queue_remove(queue, request);
	return json_pack("{s:s, s:o, s:o, s:o}", "outcome",
			 granted    ? "granted"
			 : possible ? "waits"
				    : "refused",
			 "reason", json_text_take(reason), "tenant", json_text(request->tenant),
			 "gpus", gpus);
}
