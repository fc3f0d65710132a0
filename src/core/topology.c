#include "core/topology.h"

#include "base/array.h"
#include "base/text.h"
#include "base/units.h"

enum {
	STRENGTHS = 32,
	/*
	 * Sets that are tried one by one, after a good guess. It covers any choice among 16 GPUs.
	 */
	SEARCH_BUDGET = 70000,
};

static const char *const link_names[] = {
	[LINK_SYSTEM] = "system",	    [LINK_NUMA] = "numa",
	[LINK_HOST_BRIDGE] = "host-bridge", [LINK_PCIE_SWITCH] = "pcie-switch",
	[LINK_NVLINK] = "nvlink",	    [LINK_XGMI] = "xgmi",
	[LINK_NVSWITCH] = "nvswitch",	    [LINK_CARD] = "card",
};

/* The first is the host bridge. Each name in a location ends with a slash. */
static unsigned count_common_bridges(const char *a, const char *b)
{
	unsigned count = 0;

	for (; a && b && *a && *a == *b; a++, b++)
		count += *a == '/';
	return count;
}

Link topology_link(const Gpu *a, const Gpu *b)
{
	const unsigned bridges = count_common_bridges(a->location, b->location);
	unsigned nvlinks = 0;

	array_foreach(const char, peer, a->peers)
		nvlinks += text_same(peer, b->pci);
	if (text_same(a->part_of, b->part_of))
		return (Link){ LINK_CARD };
	if (text_same(a->fabric, b->fabric))
		return (Link){ g_str_equal(a->fabric, FABRIC_NVSWITCH) ? LINK_NVSWITCH
								       : LINK_XGMI };
	if (nvlinks > 0)
		return (Link){ LINK_NVLINK, nvlinks };
	if (a->numa != b->numa)
		return (Link){ LINK_SYSTEM };
	if (bridges > 0)
		return (Link){ bridges > 1 ? LINK_PCIE_SWITCH : LINK_HOST_BRIDGE, bridges };
	return (Link){ a->numa == UNKNOWN ? LINK_SYSTEM : LINK_NUMA };
}

/* No link helps GPUs that one program cannot use together, and CUDA takes only one MIG slice. */
static guint16 worth(const Gpu *a, const Gpu *b)
{
	const Link link = topology_link(a, b);

	if (g_strcmp0(a->vendor, b->vendor) != 0)
		return 0;
	if (a->instance != UNKNOWN || b->instance != UNKNOWN)
		return 1 + (link.kind == LINK_CARD);
	return (link.kind + 1) * STRENGTHS + MIN(link.strength, STRENGTHS - 1);
}

typedef struct {
	unsigned worst, sum;
} Score;

static const Score UNLINKED = { G_MAXUINT, 0 };

static bool beats(Score a, Score b)
{
	return a.worst != b.worst ? a.worst > b.worst : a.sum > b.sum;
}

static Score join(Score a, Score b)
{
	return (Score){ MIN(a.worst, b.worst), a.sum + b.sum };
}

typedef struct {
	unsigned size, count; /* of the candidates, and of the set */
	guint16 *worths;      /* size by size */
	unsigned *set, *best;
	Score best_score;
	bool found;
	int budget;
} Search;

static Score between(const Search *search, unsigned a, unsigned b)
{
	const unsigned value = search->worths[(size_t)a * search->size + b];

	return (Score){ value, value };
}

static void offer(Search *search, Score score)
{
	if (search->found && !beats(score, search->best_score))
		return;
	memcpy(search->best, search->set, search->count * sizeof(*search->set));
	search->best_score = score;
	search->found = true;
}

/* Starts with one GPU, and again and again adds the one that suits the set best. */
static void grow_from(Search *search, unsigned next)
{
	g_autofree Score *gains = g_new(Score, search->size);
	g_autofree bool *taken = g_new0(bool, search->size);
	Score score = UNLINKED;

	for (unsigned i = 0; i < search->size; i++)
		gains[i] = UNLINKED;
	for (unsigned length = 0; length < search->count; length++) {
		const unsigned added = search->set[length] = next;

		taken[added] = true;
		score = join(score, gains[added]);
		for (unsigned i = 0; i < search->size; i++) {
			gains[i] = join(gains[i], between(search, added, i));
			if (!taken[i] && (next == added || beats(gains[i], gains[next])))
				next = i;
		}
	}
	offer(search, score);
}

static void try_all(Search *search, unsigned length, unsigned from, Score score)
{
	if (length == search->count) {
		offer(search, score);
		return;
	}
	for (unsigned i = from; i + search->count - length <= search->size && search->budget-- > 0;
	     i++) {
		Score with = score;

		for (unsigned member = 0; member < length; member++)
			with = join(with, between(search, search->set[member], i));
		search->set[length] = i;
		if (with.worst >= search->best_score.worst)
			try_all(search, length + 1, i + 1, with);
	}
}

static void keep_only(GPtrArray *gpus, const unsigned *positions, unsigned count)
{
	g_autofree bool *kept = g_new0(bool, gpus->len);

	for (unsigned i = 0; i < count; i++)
		kept[positions[i]] = true;
	for (unsigned i = gpus->len; i-- > 0;)
		if (!kept[i])
			g_ptr_array_remove_index(gpus, i);
}

void topology_choose(GPtrArray *gpus, unsigned count)
{
	const unsigned size = gpus->len;

	if (count == 1 || count == size) {
		g_ptr_array_set_size(gpus, (int)count);
		return;
	}
	g_autofree guint16 *worths = g_new0(guint16, (size_t)size * size);
	g_autofree unsigned *set = g_new0(unsigned, count), *best = g_new0(unsigned, count);
	Search search = { size, count, worths, set, best, .budget = SEARCH_BUDGET };

	for (size_t a = 0; a < size; a++)
		for (size_t b = 0; b < a; b++)
			worths[a * size + b] = worths[b * size + a] =
				worth(gpus->pdata[a], gpus->pdata[b]);
	for (unsigned first = 0; first < size; first++)
		grow_from(&search, first);
	try_all(&search, 0, 0, UNLINKED);
	keep_only(gpus, best, count);
}

static json_t *link_to_json(Link link)
{
	return link.kind == LINK_NVLINK
		       ? json_sprintf("%s:%u", link_names[link.kind], link.strength)
		       : json_string(link_names[link.kind]);
}

json_t *topology_to_json(const GPtrArray *gpus)
{
	json_t *rows = json_array();

	array_foreach(const Gpu, a, gpus) {
		json_t *row = json_array();

		array_foreach(const Gpu, b, gpus)
			json_array_append_new(row, a == b ? json_null()
							  : link_to_json(topology_link(a, b)));
		json_array_append_new(rows, row);
	}
	return rows;
}
