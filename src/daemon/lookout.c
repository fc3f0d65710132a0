#include "daemon/lookout.h"

#include <sys/inotify.h>

#include "base/array.h"
#include "base/file.h"
#include "daemon/broker.h"
#include "host/gauge.h"

#define BEAT (15 * SECOND)
#define SOON (1 * SECOND)
#define SPACING (5 * SECOND) /* between prompted looks, and the beat while someone waits */

struct Lookout {
	Broker *broker;
	int opens_fd;
	GHashTable *gpus; /* inotify's number for a node, to its GPU's id */
	gint64 looked_at;

	Watch opens, beat, soon, later;
};

static void look(void *data)
{
	Lookout *lookout = data;

	lookout->looked_at = g_get_monotonic_time();
	gauges_sample(lookout->broker->gauges);
	lookout_review(lookout);
}

/* A policy that acts sooner has several readings to go by. */
static gint64 find_beat(const Broker *broker)
{
	const bool waited_for = queue_length(broker->queue) > 0;
	const gint64 for_leases =
		MIN(waited_for ? SPACING : BEAT, broker->policy->idle.warn_after / 4);
	const gint64 for_strays = MIN(BEAT, broker->policy->strays.warn_after / 4);

	return MAX(MIN(broker_is_idle(broker) ? FOREVER : for_leases,
		       strays_are_pending(broker->strays) ? for_strays : FOREVER),
		   GAUGE_BEAT);
}

void lookout_review(Lookout *lookout)
{
	const gint64 beat = find_beat(lookout->broker), now = g_get_monotonic_time();

	if (beat == FOREVER)
		watch_clear(&lookout->beat);
	else if (watch_due(&lookout->beat) > now + beat)
		watch_time(&lookout->beat, now + beat, look, lookout);
}

void lookout_suspect(Lookout *lookout)
{
	if (watch_due(&lookout->soon) == FOREVER)
		watch_time(&lookout->soon,
			   MAX(g_get_monotonic_time() + SOON, lookout->looked_at + SPACING), look,
			   lookout);
}

static bool is_free(const Pool *pool, const char *id)
{
	const Gpu *gpu = inventory_gpu(pool->inventory, id);

	return gpu && !pool_holder(pool, gpu);
}

static bool take_opens(const Lookout *lookout)
{
	_Alignas(struct inotify_event) char events[4096];
	bool of_a_free_gpu = false;

	for (ssize_t size; (size = read(lookout->opens_fd, events, sizeof(events))) > 0;)
		for (const struct inotify_event *event = (void *)events;
		     (const char *)event < events + size;
		     event = (const void *)(event->name + event->len))
			of_a_free_gpu |= event->mask & IN_OPEN &&
					 is_free(lookout->broker->pool,
						 g_hash_table_lookup(lookout->gpus,
								     GINT_TO_POINTER(event->wd)));
	return of_a_free_gpu;
}

/* A program can take a while from opening a GPU to using it, so there is a second look. */
static void on_opened(void *data)
{
	Lookout *lookout = data;

	if (!take_opens(lookout) || gauges_are_at_work(lookout->broker->gauges))
		return;
	lookout_suspect(lookout);
	watch_time(&lookout->later, g_get_monotonic_time() + BEAT, look, lookout);
}

void lookout_follow_nodes(Lookout *lookout)
{
	const Broker *broker = lookout->broker;

	g_hash_table_remove_all(lookout->gpus);
	array_foreach(const Gpu, gpu, broker->pool->inventory->gpus) {
		array_foreach(const Node, node, gpu->nodes) {
			g_autofree char *path = host_path(broker->host, node->path);
			const int number =
				gpu->ignored ? -1
					     : inotify_add_watch(lookout->opens_fd, path, IN_OPEN);

			if (number >= 0)
				g_hash_table_insert(lookout->gpus, GINT_TO_POINTER(number),
						    g_strdup(gpu->id));
		}
	}
	if (!lookout->looked_at && broker->pool->inventory->listed)
		look(lookout);
}

Lookout *lookout_new(Broker *broker)
{
	Lookout *lookout = g_new(Lookout, 1);

	*lookout = (Lookout){ broker, inotify_init1(IN_NONBLOCK | IN_CLOEXEC),
			      g_hash_table_new_full(NULL, NULL, NULL, g_free) };
	if (lookout->opens_fd >= 0)
		watch_fd(&lookout->opens, lookout->opens_fd, G_IO_IN, on_opened, lookout);
	return lookout;
}

void lookout_free(Lookout *lookout)
{
	watch_clear(&lookout->opens);
	watch_clear(&lookout->beat);
	watch_clear(&lookout->soon);
	watch_clear(&lookout->later);
	close_fd(&lookout->opens_fd);
	g_hash_table_unref(lookout->gpus);
	g_free(lookout);
}
