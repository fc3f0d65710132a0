#include "daemon/gauges.h"

#include "base/array.h"
#include "daemon/broker.h"
#include "daemon/helper.h"
#include "host/gauge.h"

#define LINGER (5 * SECOND)	      /* after the last question */
#define SAMPLE_PATIENCE (10 * SECOND) /* a card that sleeps takes seconds to answer */
#define FIRST_PATIENCE (1 * SECOND)
#define REST (1 * SECOND) /* after the child has died */

struct Gauges {
	Broker *broker;
	Child *child;
	GPtrArray *ids;	     /* of the GPUs that are read */
	json_t *latest;	     /* a GPU's id to its "readings", and "at" which moment */
	gint64 wanted_since; /* without a break */
	gint64 watched_until, sampled_since, rests_until;
	bool seasoned; /* the first sample is over */
	GQueue askers; /* Asker */
	Helper helper;
	Watch timer;
};

typedef struct {
	Gauges *gauges;
	Connection *connection;
	Handler handler;
	gint64 since;
	Watch patience;
} Asker;

json_t *gauges_show(const Gauges *gauges, const Gpu *gpu)
{
	const json_t *line = json_object_get(gauges->latest, gpu->id);
	const gint64 age = g_get_monotonic_time() - json_get_number(line, "at");
	json_t *readings = age < GAUGES_STALE ? json_copy(json_object_get(line, "readings")) : NULL;

	json_object_set_new(readings, "age-ms", json_integer(age / MILLISECOND));
	return readings ?: json_null();
}

static bool all_were_read(const Gauges *gauges, gint64 since)
{
	array_foreach(const char, id, gauges->ids)
		if (json_get_number(json_object_get(gauges->latest, id), "at") < MAX(since, 0))
			return false;
	return true;
}

static void asker_free(void *data)
{
	Asker *asker = data;

	g_queue_remove(&asker->gauges->askers, asker);
	watch_clear(&asker->patience);
	g_free(asker);
}

static void answer(void *data)
{
	const Asker asker = *(Asker *)data;

	asker_free(data);
	connection_resume(asker.connection, asker.handler, asker.gauges->broker);
}

/* From the loop, since a handler can change anything. */
static void answer_soon(const Gauges *gauges)
{
	queue_foreach(Asker, asker, &gauges->askers)
		if (!gauges->child || all_were_read(gauges, asker->since))
			watch_time(&asker->patience, 0, answer, asker);
}

static void stop(Gauges *gauges)
{
	helper_stop_listening(&gauges->helper);
	g_clear_pointer(&gauges->child, child_free);
}

/* A card that falls off the bus while it is idle shows nowhere else. */
static void take(Gauges *gauges, json_t *line)
{
	Broker *broker = gauges->broker;
	const Gpu *gpu = inventory_gpu(broker->pool->inventory, json_get_text(line, "gpu"));

	if (json_get_flag(line, "lost"))
		survey_recheck(broker->survey, true);
	if (gpu && !gpu->ignored)
		census_take(broker->census, gpu, json_object_get(line, "readings"),
			    json_object_get(line, "uses"));
	json_object_del(line, "uses");
	json_object_set_new(line, "at", json_integer(g_get_monotonic_time()));
	json_object_set(gauges->latest, json_get_text(line, "gpu") ?: "", line);
}

static void adjust(void *data);

static void on_output(void *data)
{
	Gauges *gauges = data;

	for (json_t *line; (line = child_receive(gauges->child)); json_decref(line))
		take(gauges, line);
	if (gauges->child->closed) {
		stop(gauges);
		gauges->rests_until = g_get_monotonic_time() + REST;
		gauges->sampled_since = 0;
	}
	answer_soon(gauges);
	if (gauges->sampled_since && all_were_read(gauges, gauges->sampled_since)) {
		gauges->sampled_since = 0;
		gauges->seasoned = true;
		adjust(gauges);
	}
}

/* Returns them, and stops a child that reads others. */
static GPtrArray *choose_gpus(Gauges *gauges)
{
	GPtrArray *gpus = g_ptr_array_new();
	bool same = true;

	array_foreach(Gpu, gpu, gauges->broker->pool->inventory->gpus) {
		if (gpu->ignored || gpu_trouble(gpu) ||
		    (pool_lets_go(gauges->broker->pool, gpu) && !gpu->has_stray))
			continue;
		same = same && gpus->len < gauges->ids->len &&
		       g_str_equal(gauges->ids->pdata[gpus->len], gpu->id);
		g_ptr_array_add(gpus, gpu);
	}
	if (same && gpus->len == gauges->ids->len)
		return gpus;
	stop(gauges);
	g_ptr_array_set_size(gauges->ids, 0);
	json_object_clear(gauges->latest);
	array_foreach(const Gpu, gpu, gpus)
		g_ptr_array_add(gauges->ids, g_strdup(gpu->id));
	return gpus;
}

/* Starts or stops the child, as is wanted now. */
static void adjust(void *data)
{
	Gauges *gauges = data;
	const gint64 now = g_get_monotonic_time();
	const gint64 until =
		MAX(gauges->watched_until,
		    gauges->sampled_since ? gauges->sampled_since + SAMPLE_PATIENCE : 0);
	g_autoptr(GPtrArray) gpus = choose_gpus(gauges);

	if (now >= until || gpus->len == 0) {
		stop(gauges);
		watch_clear(&gauges->timer);
		gauges->wanted_since = gauges->sampled_since = 0;
		gauges->seasoned |= gpus->len > 0;
		return;
	}
	gauges->wanted_since = gauges->wanted_since ?: now;
	watch_time(&gauges->timer, now < gauges->rests_until ? gauges->rests_until : until, adjust,
		   gauges);
	if (gauges->child || gauges->helper.unreaped || now < gauges->rests_until)
		return;
	gauges->child = child_start(gauges->broker->host, gauge_run, gpus, NULL);
	if (gauges->child)
		helper_adopt(&gauges->helper, gauges->child, on_output, adjust, gauges);
}

static void await(Gauges *gauges, Connection *connection, Handler handler, gint64 since,
		  gint64 patience)
{
	const gint64 now = g_get_monotonic_time(),
		     until = MAX(gauges->wanted_since, since) + patience;

	if (all_were_read(gauges, since) || now >= until || now < gauges->rests_until) {
		handler(gauges->broker, connection);
		return;
	}
	Asker *asker = g_memdup2(&(Asker){ gauges, connection, handler, since }, sizeof(Asker));

	g_queue_push_tail(&gauges->askers, asker);
	connection_hold(connection, asker_free, asker);
	watch_time(&asker->patience, until, answer, asker);
}

void gauges_when_read(Gauges *gauges, Connection *connection, Handler handler, gint64 age,
		      gint64 patience)
{
	const gint64 now = g_get_monotonic_time();

	gauges->watched_until = now + LINGER;
	adjust(gauges);
	await(gauges, connection, handler, now - age, patience);
}

void gauges_when_sampled(Gauges *gauges, Connection *connection, Handler handler)
{
	await(gauges, connection, handler, 0, FIRST_PATIENCE);
}

bool gauges_have_sampled(const Gauges *gauges)
{
	return gauges->seasoned;
}

void gauges_sample(Gauges *gauges)
{
	gauges->sampled_since = gauges->sampled_since ?: g_get_monotonic_time();
	adjust(gauges);
}

/* From the loop, since a reading that is being taken can lead here. */
void gauges_review(Gauges *gauges)
{
	if (gauges->child && gauges->broker->marks->len > 0)
		watch_time(&gauges->timer, 0, adjust, gauges);
}

bool gauges_are_at_work(const Gauges *gauges)
{
	return gauges->helper.unreaped;
}

Gauges *gauges_new(Broker *broker)
{
	return g_memdup2(&(Gauges){ broker, .ids = array_new(g_free), .latest = json_object() },
			 sizeof(Gauges));
}

void gauges_free(Gauges *gauges)
{
	stop(gauges);
	helper_clear(&gauges->helper);
	watch_clear(&gauges->timer);
	while (!g_queue_is_empty(&gauges->askers))
		asker_free(g_queue_peek_head(&gauges->askers));
	json_decref(gauges->latest);
	g_ptr_array_unref(gauges->ids);
	g_free(gauges);
}
