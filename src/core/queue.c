#include "core/queue.h"

#include "base/array.h"
#include "core/placement.h"

Request *queue_first(const GQueue *queue, const Pool *pool)
{
	queue_foreach(Request, request, queue)
		if (!placement_is_stalled(pool, request))
			return request;
	return NULL;
}

static GPtrArray *decide(const Request *first, const Pool *pool, const Request *request,
			 unsigned ahead, GError **error)
{
	if (!first || first == request || placement_is_stalled(pool, request))
		return placement_choose(pool, request, error);
	g_autofree char *wanted = request_describe(first);
	g_autofree char *more = ahead > 1 ? g_strdup_printf(", and %u more", ahead - 1) : NULL;
	g_autofree char *use = placement_describe_use(pool);

	fail(error, ERROR_BUSY, "behind %s, who waits for %s%s; %s", first->user, wanted,
	     more ?: "", use);
	return NULL;
}

GPtrArray *queue_decide(const GQueue *queue, const Pool *pool, const Request *request,
			unsigned ahead, GError **error)
{
	return decide(queue_first(queue, pool), pool, request, ahead, error);
}

json_t *queue_to_json(const GQueue *queue, const Pool *pool, uid_t viewer)
{
	const Request *first = queue_first(queue, pool);
	json_t *waiters = json_array();
	unsigned ahead = 0;

	queue_foreach(const Request, request, queue) {
		g_autoptr(GError) reason = NULL;
		g_autoptr(GPtrArray) gpus = decide(first, pool, request, ahead++, &reason);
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
