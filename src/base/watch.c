/*
 * Each turn of GLib's loop takes time for each of its sources, so a long queue would slow every
 * request. All watches are therefore one source, with an epoll set and a sorted list of times.
 */
#include "base/watch.h"

#include <errno.h>
#include <sys/epoll.h>

#include "base/units.h"

enum { MOST_EVENTS_A_TURN = 64 }; /* and then the timers get theirs */

G_STATIC_ASSERT((int)G_IO_IN == EPOLLIN && (int)G_IO_OUT == EPOLLOUT && (int)G_IO_PRI == EPOLLPRI);

typedef struct Wakeup {
	Watch *watch;
	Callback callback;
	void *data;
	int fd;
	GIOCondition condition;
	gint64 due;
	GSequenceIter *place; /* only of a timer */
} Wakeup;

static struct {
	GPollFD epoll;
	GHashTable *by_fd; /* to a GQueue of Wakeup, since epoll takes a descriptor only once */
	GSequence *timers;
} hub;

static const Wakeup *first_timer(void)
{
	return g_sequence_is_empty(hub.timers)
		       ? NULL
		       : g_sequence_get(g_sequence_get_begin_iter(hub.timers));
}

static gboolean prepare(GSource *source, int *timeout)
{
	const Wakeup *first = first_timer();
	const gint64 left = first ? MAX(first->due - g_get_monotonic_time(), 0) : 0;

	*timeout = first ? (int)MIN((left + MILLISECOND - 1) / MILLISECOND, G_MAXINT) : -1;
	return *timeout == 0;
}

static gboolean check(GSource *source)
{
	return hub.epoll.revents || prepare(source, &(int){ 0 });
}

/* One at a time, since a callback may clear any watch. The descriptor's others come next time. */
static bool call_on_event(void)
{
	struct epoll_event event;

	if (epoll_wait(hub.epoll.fd, &event, 1, 0) < 1)
		return false;
	GQueue *wakeups = g_hash_table_lookup(hub.by_fd, GINT_TO_POINTER(event.data.fd));

	for (unsigned left = wakeups ? wakeups->length : 0; left > 0; left--) {
		Wakeup *wakeup = g_queue_pop_head(wakeups);

		g_queue_push_tail(wakeups, wakeup);
		if (event.events & (wakeup->condition | EPOLLHUP | EPOLLERR)) {
			wakeup->callback(wakeup->data);
			break;
		}
	}
	return true;
}

/* Descriptors go first, so that what has come in time is not taken to be late. */
static gboolean dispatch(GSource *source, GSourceFunc unused, void *unused_data)
{
	for (int count = 0; count < MOST_EVENTS_A_TURN && call_on_event();)
		count++;
	const gint64 now = g_get_monotonic_time();

	for (const Wakeup *first; (first = first_timer()) && first->due < now;) {
		const Wakeup taken = *first;

		watch_clear(taken.watch);
		taken.callback(taken.data);
	}
	return G_SOURCE_CONTINUE;
}

static void start_hub(void)
{
	static GSourceFuncs functions = { prepare, check, dispatch };
	g_autoptr(GSource) source = g_source_new(&functions, sizeof(GSource));

	hub.epoll = (GPollFD){ epoll_create1(EPOLL_CLOEXEC), G_IO_IN };
	hub.by_fd = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_queue_free);
	hub.timers = g_sequence_new(NULL);
	g_source_add_poll(source, &hub.epoll);
	/* Or GLib would take the descriptor out for each dispatch, and wake itself to put it back.
	 */
	g_source_set_can_recurse(source, TRUE);
	g_source_attach(source, NULL);
}

static Wakeup *replace(Watch *watch, Callback callback, void *data)
{
	if (!hub.timers)
		start_hub();
	watch_clear(watch);
	watch->wakeup = g_memdup2(&(Wakeup){ watch, callback, data, -1 }, sizeof(Wakeup));
	return watch->wakeup;
}

/* Only a want of memory makes this fail. */
static void tell_kernel(int operation, int fd, const GQueue *wakeups)
{
	struct epoll_event event = { .data.fd = fd };

	for (const GList *link = wakeups->head; link; link = link->next)
		event.events |= ((Wakeup *)link->data)->condition;
	if (epoll_ctl(hub.epoll.fd, operation, fd, &event) < 0)
		g_error("cannot watch descriptor %d: %s", fd, g_strerror(errno));
}

void watch_fd(Watch *watch, int fd, GIOCondition condition, Callback callback, void *data)
{
	Wakeup *wakeup = replace(watch, callback, data);

	if (fd < 0)
		return;
	GQueue *wakeups = g_hash_table_lookup(hub.by_fd, GINT_TO_POINTER(fd)) ?: g_queue_new();

	wakeup->fd = fd;
	wakeup->condition = condition;
	if (wakeups->length == 0)
		g_hash_table_insert(hub.by_fd, GINT_TO_POINTER(fd), wakeups);
	g_queue_push_tail(wakeups, wakeup);
	tell_kernel(wakeups->length == 1 ? EPOLL_CTL_ADD : EPOLL_CTL_MOD, fd, wakeups);
}

static int by_due(const void *a, const void *b, void *unused)
{
	const gint64 left = ((const Wakeup *)a)->due, right = ((const Wakeup *)b)->due;

	return (left > right) - (left < right);
}

void watch_time(Watch *watch, gint64 when, Callback callback, void *data)
{
	if (when == FOREVER) {
		watch_clear(watch);
		return;
	}
	/* One that is due keeps its place, and one that has just had its turn waits for the next.
	 */
	const gint64 earliest = MIN(watch_due(watch), g_get_monotonic_time());
	Wakeup *wakeup = replace(watch, callback, data);

	wakeup->due = MAX(when, earliest);
	wakeup->place = g_sequence_insert_sorted(hub.timers, wakeup, by_due, NULL);
}

gint64 watch_due(const Watch *watch)
{
	return watch->wakeup && watch->wakeup->place ? watch->wakeup->due : FOREVER;
}

void watch_clear(Watch *watch)
{
	g_autofree Wakeup *wakeup = g_steal_pointer(&watch->wakeup);

	if (wakeup && wakeup->place)
		g_sequence_remove(wakeup->place);
	if (!wakeup || wakeup->fd < 0)
		return;
	GQueue *wakeups = g_hash_table_lookup(hub.by_fd, GINT_TO_POINTER(wakeup->fd));

	g_queue_remove(wakeups, wakeup);
	tell_kernel(wakeups->length == 0 ? EPOLL_CTL_DEL : EPOLL_CTL_MOD, wakeup->fd, wakeups);
	if (wakeups->length == 0)
		g_hash_table_remove(hub.by_fd, GINT_TO_POINTER(wakeup->fd));
}
