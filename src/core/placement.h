/* Which GPUs a request could have, and which of the free ones it gets. */
#pragma once

#include "core/policy.h"
#include "core/request.h"

/* What a request's labels and patterns come to on one inventory, which it must not outlive. */
typedef struct {
	GPtrArray *labels;  /* Label, borrowed; none for any GPU */
	GPtrArray *matches; /* Pattern */
	GPtrArray *gpus;    /* those that it could have, whether in service or not */
	bool capped;	    /* some label's cap may matter */
	struct Candidate {
		bool eligible;
		int preference;
		unsigned kin; /* the host's GPUs of the same model */
	} * candidates;	      /* by index */
} Placement;

/* Takes the labels. */
Placement *placement_new(GPtrArray *labels, const Request *request, const Inventory *inventory);
void placement_free(Placement *placement);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Placement, placement_free)

bool placement_allows(const Placement *placement, const Gpu *gpu);

/* Why it does not, or NULL. */
char *placement_objection(const Placement *placement, const Gpu *gpu);

/* How many of these GPUs, all allowed, one lease can have, each label giving at most its cap. */
unsigned placement_capacity(const Placement *placement, const GPtrArray *gpus);

/*
 * The best `count` of them, borrowed and in PCI order: the most preferred, then no integrated
 * graphics, then the best connected, then the commonest model. Their capacity must be at least
 * that.
 */
GPtrArray *placement_choose(const Placement *placement, const GPtrArray *gpus, unsigned count);
