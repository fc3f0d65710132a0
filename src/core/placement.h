/* Which GPUs a request could have, and which of the free ones it gets. */
#pragma once

#include "core/portion.h"

/* What a request's labels and patterns come to on one inventory, which it must not outlive. */
typedef struct {
	GPtrArray *labels;	 /* Label, borrowed; none for any GPU */
	GPtrArray *matches;	 /* Pattern */
	GPtrArray *alternatives; /* Pattern; none for any GPU */
	GPtrArray *only;	 /* ids; likewise */
	Portion portion;
	Holder holder;
	GPtrArray *gpus; /* those that it could have, whether in service or not */
	bool capped;	 /* some label's cap may matter */
	struct Candidate {
		bool eligible;
		int preference;
		unsigned kin; /* the host's GPUs of the same model */
	} * candidates;	      /* by index */
} Placement;

/* Takes the labels. */
Placement *placement_new(GPtrArray *labels, const Request *request, const Policy *policy,
			 const Inventory *inventory);
void placement_free(Placement *placement);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Placement, placement_free)

bool placement_allows(const Placement *placement, const Gpu *gpu);

/* Why it does not, or NULL. The second leaves out how much of the GPU is wanted. */
char *placement_objection(const Placement *placement, const Gpu *gpu);
char *placement_mismatch(const Placement *placement, const Gpu *gpu);

/* How many of these GPUs, all allowed, one lease can have, each label giving at most its cap. */
unsigned placement_capacity(const Placement *placement, const GPtrArray *gpus);

/* Adds a GPU to those that one lease could have together, unless labels' caps forbid it. */
bool placement_add(const Placement *placement, GPtrArray *gpus, Gpu *gpu);

/*
 * The order of merit: the most preferred, then no integrated graphics, then no stray, then the
 * fullest.
 */
typedef struct {
	const Placement *placement;
	const unsigned *fullness; /* by index */
} Ranking;

gint64 ranking_of(const Ranking *ranking, const Gpu *gpu);

/* The best first. Among equals, the commonest model. */
void ranking_sort(const Ranking *ranking, GPtrArray *gpus);

/*
 * The best `count` of them, borrowed and in PCI order. Among equals it takes the best connected.
 * Their capacity must be at least that.
 */
GPtrArray *ranking_choose(const Ranking *ranking, const GPtrArray *gpus, unsigned count);
