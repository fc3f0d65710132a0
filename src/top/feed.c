#include "top/feed.h"

#include "base/text.h"
#include "wire/client.h"

#define LATE (3 * SECOND)

void feed_clear(Feed *feed)
{
	g_free(feed->complaint);
}

json_t *feed_call(json_t *message, GError **error)
{
	return client_call(&(Call){ .message = message }, error);
}

gint64 feed_tick(Feed *feed, Scene *scene)
{
	const gint64 now = g_get_monotonic_time();
	const gint64 seconds = (now - feed->beat) / SECOND;

	if (seconds == 0)
		return feed->beat + SECOND;
	feed->beat = feed->beat ? feed->beat + seconds * SECOND : now;
	feed->seconds_due += seconds;
	if (feed->owed_since) {
		history_advance(scene->history, feed->seconds_due);
		feed->seconds_due = 0;
	}
	if (!feed->errand) {
		feed->errand = errand_start(feed_call, protocol_message("status"));
		feed->owed_since = feed->owed_since ?: now;
	}
	return feed->beat + SECOND;
}

bool feed_collect(Feed *feed, Scene *scene)
{
	g_autoptr(GError) error = NULL;
	json_t *status = errand_finish(&feed->errand, &error);

	text_set(&feed->complaint, status ? NULL : error->message);
	if (!status)
		return false;
	history_advance(scene->history, feed->seconds_due);
	feed->owed_since = feed->seconds_due = 0;
	scene_update(scene, status);
	return true;
}

char *feed_trouble(const Feed *feed)
{
	const gint64 silence = feed->owed_since ? g_get_monotonic_time() - feed->owed_since : 0;
	g_autofree char *time = duration_format(silence);

	if (silence < LATE && !feed->complaint)
		return NULL;
	return g_strdup_printf("No answer from the daemon for %s%s%s", time,
			       feed->complaint ? ": " : "", feed->complaint ?: "");
}
