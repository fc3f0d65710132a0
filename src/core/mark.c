#include "core/mark.h"

#include "base/array.h"
#include "base/text.h"
#include "base/units.h"

Mark *mark_new(MarkKind kind, GpuRef *gpu, const char *reason, gint64 since)
{
	Mark *mark = g_new(Mark, 1);

	*mark = (Mark){ kind, gpu, g_strdup(reason), since };
	return mark;
}

void mark_free(Mark *mark)
{
	gpu_ref_free(mark->gpu);
	g_free(mark->reason);
	g_free(mark);
}

static void apply(const Mark *mark, Gpu *gpu)
{
	g_autofree char *when = moment_format(mark->since);

	if (mark->kind == MARK_DRAIN) {
		gpu->drained = true;
		text_set(&gpu->drain_reason, mark->reason);
	} else if (!gpu->past_fault) {
		gpu->past_fault =
			g_strdup_printf("%s, at %s; see 'dmesg', reset the card or reboot, "
					"then run 'gpuward resume %s'",
					mark->reason, when, gpu->id);
	}
}

void marks_apply(const GPtrArray *marks, Inventory *inventory)
{
	array_foreach(Gpu, gpu, inventory->gpus) {
		gpu->drained = false;
		text_set(&gpu->drain_reason, NULL);
		text_set(&gpu->past_fault, NULL);
		array_foreach(const Mark, mark, marks)
			if (gpu_ref_overlaps(mark->gpu, gpu))
				apply(mark, gpu);
	}
}
