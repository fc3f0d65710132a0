#include "daemon/health.h"

#include "base/array.h"
#include "base/text.h"

/* A fault takes effect even if it cannot be stored. The first one on a GPU is the one to know. */
static void add_fault(Broker *broker, GpuRef *gpu, const char *reason)
{
	Mark *mark = mark_new(MARK_FAULT, gpu, reason, g_get_real_time());
	g_autoptr(GError) error = NULL;

	say("%s has failed: %s", gpu->id, reason);
	if (!ledger_put_mark(broker->ledger, mark, &error))
		say("%s", error->message);
	g_ptr_array_add(broker->marks, mark);
	broker_review(broker);
}

void health_review(Broker *broker)
{
	broker_review(broker);
	array_foreach(const Gpu, gpu, broker->pool->inventory->gpus)
		if (gpu->lost && !gpu->ignored && !gpu->past_fault)
			add_fault(broker, gpu_ref_to(gpu), gpu->fault);
}

void health_note_fault(Broker *broker, const char *pci, gint64 instance, const char *reason)
{
	array_foreach(const Gpu, gpu, broker->pool->inventory->gpus) {
		const bool slice = instance != UNKNOWN && gpu->instance != UNKNOWN;

		if (g_strcmp0(gpu->pci, pci) != 0 || gpu->past_fault ||
		    (slice && gpu->instance != instance))
			continue;
		add_fault(broker,
			  slice || gpu->instance == UNKNOWN ? gpu_ref_to(gpu)
							    : gpu_ref_to_card(gpu),
			  reason);
	}
}

bool health_drain(Broker *broker, const char *name, const GPtrArray *gpus, const char *reason,
		  GError **error)
{
	bool stored = true;

	array_foreach(const Gpu, gpu, gpus) {
		/* A card is to stay drained however it is split. */
		g_autoptr(Mark) mark = mark_new(MARK_DRAIN,
						gpu_card_goes_by(gpu, name) ? gpu_ref_to_card(gpu)
									    : gpu_ref_to(gpu),
						reason, g_get_real_time());

		if (!(stored = ledger_put_mark(broker->ledger, mark, error)))
			break;
		say("%s is drained", gpu->id);
		for (unsigned i = broker->marks->len; i-- > 0;) {
			const Mark *old = broker->marks->pdata[i];

			if (old->kind == MARK_DRAIN && g_str_equal(old->gpu->id, mark->gpu->id))
				g_ptr_array_remove_index(broker->marks, i);
		}
		g_ptr_array_add(broker->marks, g_steal_pointer(&mark));
	}
	broker_review(broker);
	return stored;
}

static bool concerns(const Mark *mark, const GPtrArray *gpus, const char *name)
{
	if (!gpus)
		return g_ascii_strcasecmp(mark->gpu->id, name) == 0;
	array_foreach(const Gpu, gpu, gpus)
		if (gpu_ref_overlaps(mark->gpu, gpu) ||
		    (gpu_card_goes_by(gpu, name) &&
		     g_strcmp0(mark->gpu->part_of, gpu->part_of) == 0))
			return true;
	return false;
}

bool health_resume(Broker *broker, const char *name, GError **error)
{
	g_autoptr(GError) cause = NULL;
	g_autoptr(GPtrArray) gpus = inventory_find(broker->pool->inventory, name, &cause);

	for (unsigned i = broker->marks->len; i-- > 0;) {
		const Mark *mark = broker->marks->pdata[i];

		if (!concerns(mark, gpus, name))
			continue;
		g_clear_error(&cause);
		if (!ledger_remove_mark(broker->ledger, mark, &cause))
			break;
		say("%s is resumed", mark->gpu->id);
		g_ptr_array_remove_index(broker->marks, i);
	}
	broker_review(broker);
	return !cause || fail(error, cause->code, "%s", cause->message);
}
