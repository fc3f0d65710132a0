/* What is remembered of a GPU until it is resumed: that it has failed, or has been drained. */
#pragma once

#include "core/gpu_ref.h"
#include "core/inventory.h"

typedef enum { MARK_FAULT, MARK_DRAIN } MarkKind;

typedef struct {
	MarkKind kind;
	GpuRef *gpu;
	char *reason; /* a drain need have none */
	gint64 since;
} Mark;

/* Takes the reference. */
Mark *mark_new(MarkKind kind, GpuRef *gpu, const char *reason, gint64 since);
void mark_free(Mark *mark);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Mark, mark_free)

/* Sets each GPU's past_fault, drained and drain_reason from the marks on it or on its card. */
void marks_apply(const GPtrArray *marks, Inventory *inventory);
