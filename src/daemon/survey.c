#include "daemon/survey.h"

#include <errno.h>
#include <sys/inotify.h>
#include <sys/wait.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "host/probe.h"

#define RETRY_PAUSE (1 * SECOND)

struct Survey {
	const Host *host;
	Pool *pool;
	Callback on_done;
	void *data;

	int changes; /* inotify. It is read when we are asked, and never wakes us. */
	bool stale;
	bool just_done; /* the probe may itself have made nodes; its result is used once regardless
			 */

	Probe *probe;
	Process *child; /* until it is reaped, which outlasts the probe if the driver holds it */
	Watch findings, timer, child_exit;
};

static bool concerns_gpus(const struct inotify_event *event)
{
	static const char *const prefixes[] = { "nvidia", "dri", "card", "renderD" };

	for (size_t i = 0; event->len > 0 && i < G_N_ELEMENTS(prefixes); i++)
		if (g_str_has_prefix(event->name, prefixes[i]))
			return true;
	return event->mask & IN_Q_OVERFLOW;
}

static void read_changes(Survey *survey)
{
	_Alignas(struct inotify_event) char events[4096];
	ssize_t size;

	while ((size = read(survey->changes, events, sizeof(events))) > 0) {
		for (const char *at = events; at < events + size;) {
			const struct inotify_event *event = (const void *)at;

			survey->stale |= concerns_gpus(event);
			at += sizeof(*event) + event->len;
		}
	}
}

static void watch_directory(const Survey *survey, const char *directory)
{
	g_autofree char *path = host_path(survey->host, directory);

	inotify_add_watch(survey->changes, path, IN_CREATE | IN_DELETE | IN_MOVE);
}

static void on_child_exit(void *data)
{
	Survey *survey = data;

	waitpid(survey->child->id.pid, NULL, WNOHANG);
	watch_clear(&survey->child_exit);
	g_clear_pointer(&survey->child, process_unref);
	if (survey->stale && !survey->probe)
		survey_renew(survey);
}

static void on_progress(void *data)
{
	Survey *survey = data;

	if (!probe_advance(survey->probe)) {
		watch_time(&survey->timer, probe_deadline(survey->probe), on_progress, survey);
		return;
	}
	pool_set_inventory(survey->pool, probe_inventory(survey->probe));
	array_foreach(const char, warning, survey->pool->inventory->warnings)
		say("%s", warning);
	watch_clear(&survey->findings);
	watch_clear(&survey->timer);
	g_clear_pointer(&survey->probe, probe_free);

	survey->just_done = true;
	survey->on_done(survey->data);
	survey->just_done = false;
}

static void on_retry(void *survey)
{
	survey_renew(survey);
}

void survey_renew(Survey *survey)
{
	g_autoptr(GError) error = NULL;

	/* Probes never pile up: the next starts when the last one's child is gone. */
	survey->stale = true;
	if (survey->probe || survey->child)
		return;
	watch_directory(survey, "/dev");
	watch_directory(survey, "/dev/dri");
	read_changes(survey);
	survey->probe = probe_start(survey->host, &error);
	if (!survey->probe) {
		say("%s", error->message);
		watch_time(&survey->timer, g_get_monotonic_time() + RETRY_PAUSE, on_retry, survey);
		return;
	}
	survey->stale = false;
	survey->child = process_ref(probe_child(survey->probe));
	watch_fd(&survey->child_exit, survey->child->fd, G_IO_IN, on_child_exit, survey);
	watch_fd(&survey->findings, probe_fd(survey->probe), G_IO_IN | G_IO_HUP, on_progress,
		 survey);
	watch_time(&survey->timer, probe_deadline(survey->probe), on_progress, survey);
}

bool survey_is_fresh(Survey *survey)
{
	if (survey->just_done)
		return true;
	read_changes(survey);
	if (survey->stale)
		survey_renew(survey);
	return !survey->stale && !survey->probe;
}

void survey_peek(Survey *survey)
{
	if (survey->probe && survey->pool->inventory->gpus->len == 0)
		pool_set_inventory(survey->pool, probe_inventory(survey->probe));
}

Survey *survey_new(const Host *host, Pool *pool, Callback on_done, void *data)
{
	Survey *survey = g_new(Survey, 1);

	*survey = (Survey){
		.host = host,
		.pool = pool,
		.on_done = on_done,
		.data = data,
		.changes = inotify_init1(IN_NONBLOCK | IN_CLOEXEC),
		.stale = true,
	};
	if (survey->changes < 0)
		say("cannot watch /dev: %s; send SIGHUP when the GPUs change", strerror(errno));
	return survey;
}

void survey_free(Survey *survey)
{
	watch_clear(&survey->findings);
	watch_clear(&survey->timer);
	watch_clear(&survey->child_exit);
	g_clear_pointer(&survey->probe, probe_free);
	g_clear_pointer(&survey->child, process_unref);
	close_fd(&survey->changes);
	g_free(survey);
}
