#include "top/history.h"

#include "base/units.h"

#define WHOLE_HOST "" /* no GPU's id */

struct History {
	GHashTable *traces; /* by the GPU's id */
};

typedef struct {
	gint64 part, whole;
} Fraction;

History *history_new(void)
{
	History history = { g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free) };

	return g_memdup2(&history, sizeof(history));
}

void history_free(History *history)
{
	g_hash_table_unref(history->traces);
	g_free(history);
}

static Traces *find(History *history, const char *id)
{
	Traces *traces = g_hash_table_lookup(history->traces, id ?: WHOLE_HOST);

	if (!traces) {
		traces = memset(g_new(Traces, 1), UNKNOWN, sizeof(Traces));
		g_hash_table_insert(history->traces, g_strdup(id ?: WHOLE_HOST), traces);
	}
	return traces;
}

const Traces *history_of(History *history, const char *gpu_id)
{
	return find(history, gpu_id);
}

static void shift(Trace *trace, size_t seconds)
{
	memmove(trace->percents + seconds, trace->percents, TRACE_LENGTH - seconds);
	memset(trace->percents, UNKNOWN, seconds);
}

void history_advance(History *history, gint64 seconds)
{
	GHashTableIter each;
	Traces *traces;

	g_hash_table_iter_init(&each, history->traces);
	while (g_hash_table_iter_next(&each, NULL, (void **)&traces)) {
		shift(&traces->load, MIN(seconds, TRACE_LENGTH));
		shift(&traces->memory, MIN(seconds, TRACE_LENGTH));
	}
}

/* Adds a fraction that is known to the sum too. */
static void record(Trace *trace, Fraction fraction, Fraction *sum)
{
	if (fraction.part < 0 || fraction.whole <= 0)
		return;
	trace->percents[0] =
		(gint8)MIN((fraction.part * 100 + fraction.whole / 2) / fraction.whole, 100);
	if (sum)
		*sum = (Fraction){ sum->part + fraction.part, sum->whole + fraction.whole };
}

void history_record(History *history, const json_t *status)
{
	Fraction load = { 0 }, memory = { 0 };

	json_each(gpu, json_object_get(status, "gpus")) {
		const json_t *readings = json_object_get(gpu, "readings");
		Traces *traces = find(history, json_get_text(gpu, "id"));

		record(&traces->load, (Fraction){ json_get_number(readings, "busy-percent"), 100 },
		       &load);
		record(&traces->memory,
		       (Fraction){ json_get_number(readings, "memory-used-bytes"),
				   json_get_number(readings, "memory-bytes") },
		       &memory);
	}
	record(&find(history, NULL)->load, load, NULL);
	record(&find(history, NULL)->memory, memory, NULL);
}
