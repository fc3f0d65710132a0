#include "core/queue.h"

#include "base/array.h"
#include "core/placement.h"

static void fail_behind(const GQueue *queue, const Pool *pool, unsigned ahead, GError **error)
{
	const Request *first = queue->head->data;
	g_autofree char *wanted = request_describe(first);
	g_autofree char *more = ahead > 1 ? g_strdup_printf(", and %u more", ahead - 1) : NULL;
	g_autofree char *use = placement_describe_use(pool);

	fail(error, ERROR_BUSY, "behind %s, who waits for %s%s; %s", first->user, wanted,
	     more ?: "", use);
}

GPtrArray *queue_decide(const GQueue *queue, const Pool *pool, const Request *request,
			unsigned ahead, GError **error)
{
	if (ahead == 0)
		return placement_choose(pool, request, error);
	if (placement_possible(pool, request, error))
		fail_behind(queue, pool, ahead, error);
	return NULL;
}

json_t *queue_to_json(const GQueue *queue, const Pool *pool, uid_t viewer)
{
	json_t *waiters = json_array();
	unsigned ahead = 0;

	queue_foreach(const Request, request, queue) {
		g_autoptr(GError) reason = NULL;
		g_autoptr(GPtrArray) gpus = queue_decide(queue, pool, request, ahead++, &reason);
		json_t *json = json_object();

		json_object_set_new(json, "user", json_text(request->user));
		json_object_set_new(json, "uid", json_integer(request->uid));
		json_object_set_new(json, "place", json_integer(ahead));
		json_object_set_new(json, "request", request_show(request, viewer));
		json_object_set_new(json, "since",
				    json_text_take(moment_format(request->asked_at)));
		json_object_set_new(json, "reason",
				    json_text(gpus ? "its turn has come" : reason->message));
		json_array_append_new(waiters, json);
	}
	return waiters;
}
