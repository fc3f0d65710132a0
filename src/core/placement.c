#include "core/placement.h"

#include "base/array.h"
#include "base/text.h"
#include "core/topology.h"

#define MODEST_MEMORY (4LL << 30)

char *placement_mismatch(const Placement *placement, const Gpu *gpu)
{
	if (gpu->ignored)
		return g_strdup("the policy ignores it");
	if (placement->labels->len > 0 && !labels_include_gpu(placement->labels, gpu))
		return g_strdup("it has none of the request's labels");
	if (gpu_is_kept_from(gpu, holder_name(placement->holder)))
		return g_strdup_printf("only %s hands it out", gpu->delegate);
	if (placement->only->len > 0 && !texts_have(placement->only, gpu->id))
		return g_strdup("others have been picked already");
	if (placement->alternatives->len > 0 && !patterns_match(placement->alternatives, gpu))
		return g_strdup("it matches none of the request's patterns");
	array_foreach(const Pattern, pattern, placement->matches) {
		const char *mismatch = pattern_mismatch(pattern, gpu);

		if (mismatch)
			return g_strdup_printf("it does not match %s", mismatch);
	}
	return NULL;
}

char *placement_objection(const Placement *placement, const Gpu *gpu)
{
	return placement_mismatch(placement, gpu) ?: portion_objection(&placement->portion, gpu);
}

static void weigh(Placement *placement, const char *preference)
{
	int weight = 0;
	g_autoptr(Pattern) pattern = request_parse_preference(preference, &weight, NULL);

	array_foreach(const Gpu, gpu, placement->gpus)
		if (pattern_matches(pattern, gpu))
			placement->candidates[gpu->index].preference += weight;
}

static void count_kin(Placement *placement, const Inventory *inventory)
{
	g_autoptr(GHashTable) counts = gpus_count_models(inventory->gpus);

	array_foreach(const Gpu, gpu, placement->gpus)
		placement->candidates[gpu->index].kin =
			GPOINTER_TO_UINT(g_hash_table_lookup(counts, gpu_model(gpu)));
}

Placement *placement_new(GPtrArray *labels, const Request *request, const Policy *policy,
			 const Inventory *inventory)
{
	Placement *placement = g_new(Placement, 1);

	*placement = (Placement){
		.labels = labels,
		.matches = array_new(pattern_free),
		.alternatives = array_new(pattern_free),
		.only = request_only(request) ? g_ptr_array_ref(request_only(request))
					      : g_ptr_array_new(),
		.holder = request->holder,
		.gpus = g_ptr_array_new(),
		.candidates = g_new0(struct Candidate, inventory->gpus->len),
	};
	portion_init(&placement->portion, request, policy);
	array_foreach(const char, text, request->matches)
		g_ptr_array_add(placement->matches, pattern_parse(text, NULL));
	array_foreach(const char, text, request->alternatives)
		g_ptr_array_add(placement->alternatives, pattern_parse(text, NULL));
	array_foreach(Gpu, gpu, inventory->gpus) {
		g_autofree char *objection = placement_objection(placement, gpu);

		placement->candidates[gpu->index].eligible = !objection;
		if (!objection)
			g_ptr_array_add(placement->gpus, gpu);
	}
	array_foreach(const Label, label, labels)
		placement->capped |= label->cap < placement->gpus->len;
	array_foreach(const char, preference, request->preferences)
		weigh(placement, preference);
	count_kin(placement, inventory);
	return placement;
}

void placement_free(Placement *placement)
{
	g_ptr_array_unref(placement->labels);
	g_ptr_array_unref(placement->matches);
	g_ptr_array_unref(placement->alternatives);
	g_ptr_array_unref(placement->only);
	g_ptr_array_unref(placement->gpus);
	portion_clear(&placement->portion);
	g_free(placement->candidates);
	g_free(placement);
}

bool placement_allows(const Placement *placement, const Gpu *gpu)
{
	return placement->candidates[gpu->index].eligible;
}

/*
 * Gives a GPU to one of its labels that has room, if need be by moving another GPU on to another of
 * its own labels. `given` has each label's GPUs.
 */
static bool give(const GPtrArray *labels, GPtrArray *given, bool *tried, Gpu *gpu)
{
	for (unsigned i = 0; i < labels->len; i++) {
		const Label *label = labels->pdata[i];
		GPtrArray *own = given->pdata[i];

		if (tried[i] || !texts_have(gpu->labels, label->name))
			continue;
		tried[i] = true;
		if (own->len < label->cap) {
			g_ptr_array_add(own, gpu);
			return true;
		}
		for (unsigned other = 0; other < own->len; other++) {
			if (give(labels, given, tried, own->pdata[other])) {
				own->pdata[other] = gpu;
				return true;
			}
		}
	}
	return false;
}

/* Up to `most` GPUs that the caps allow together, the earlier ones before the later. */
static GPtrArray *take_within_caps(const Placement *placement, const GPtrArray *gpus, unsigned most)
{
	const GPtrArray *labels = placement->labels;
	g_autoptr(GPtrArray) given = array_new(g_ptr_array_unref);
	GPtrArray *taken = g_ptr_array_new();

	while (given->len < labels->len)
		g_ptr_array_add(given, g_ptr_array_new());
	array_foreach(Gpu, gpu, gpus) {
		g_autofree bool *tried = g_new0(bool, labels->len);

		if (taken->len < most && give(labels, given, tried, gpu))
			g_ptr_array_add(taken, gpu);
	}
	return taken;
}

unsigned placement_capacity(const Placement *placement, const GPtrArray *gpus)
{
	if (!placement->capped)
		return gpus->len;
	g_autoptr(GPtrArray) taken = take_within_caps(placement, gpus, UNLIMITED);

	return taken->len;
}

bool placement_add(const Placement *placement, GPtrArray *gpus, Gpu *gpu)
{
	g_ptr_array_add(gpus, gpu);
	if (placement_capacity(placement, gpus) == gpus->len)
		return true;
	g_ptr_array_remove(gpus, gpu);
	return false;
}

/* Integrated graphics come first in PCI order, and are rarely what anyone means. */
gint64 ranking_of(const Ranking *ranking, const Gpu *gpu)
{
	const bool modest = !gpu_is_from(gpu, VENDOR_NVIDIA) && gpu->memory_bytes <= MODEST_MEMORY;
	const gint64 liking = ranking->placement->candidates[gpu->index].preference * 4 +
			      !modest * 2 + !gpu->has_stray;

	return liking * G_MAXINT + ranking->fullness[gpu->index];
}

static int by_merit(const void *left, const void *right, void *data)
{
	const Ranking *ranking = data;
	const struct Candidate *candidates = ranking->placement->candidates;
	const Gpu *a = *(Gpu *const *)left, *b = *(Gpu *const *)right;
	const gint64 lead = ranking_of(ranking, b) - ranking_of(ranking, a);

	return (lead > 0) - (lead < 0) ?: (int)candidates[b->index].kin - (int)candidates[a->index].kin ?: gpus_by_index(left, right);
}

void ranking_sort(const Ranking *ranking, GPtrArray *gpus)
{
	g_ptr_array_sort_with_data(gpus, by_merit, (void *)ranking);
}

GPtrArray *ranking_choose(const Ranking *ranking, const GPtrArray *gpus, unsigned count)
{
	const Placement *placement = ranking->placement;
	g_autoptr(GPtrArray) sorted = g_ptr_array_new(), tied = g_ptr_array_new();
	g_autoptr(GPtrArray) chosen = g_ptr_array_new();

	g_ptr_array_extend(sorted, (GPtrArray *)gpus, NULL, NULL);
	ranking_sort(ranking, sorted);
	const gint64 last = ranking_of(ranking, sorted->pdata[count - 1]);

	array_foreach(Gpu, gpu, sorted)
		if (ranking_of(ranking, gpu) >= last)
			g_ptr_array_add(ranking_of(ranking, gpu) > last ? chosen : tied, gpu);
	topology_choose(tied, count - chosen->len);
	g_ptr_array_extend(chosen, tied, NULL, NULL);

	/* If the caps forbid that set, the next best GPUs stand in for those that are too many. */
	array_foreach(Gpu, gpu, sorted)
		if (placement->capped && !g_ptr_array_find(chosen, gpu, NULL))
			g_ptr_array_add(chosen, gpu);
	GPtrArray *result = placement->capped ? take_within_caps(placement, chosen, count)
					      : g_steal_pointer(&chosen);

	g_ptr_array_sort(result, gpus_by_index);
	return result;
}
