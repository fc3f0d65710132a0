#include "doctor/errand.h"

#include <poll.h>

#include "base/file.h"

struct Errand {
	ErrandWork work;
	const void *data;
	gint64 patience, deadline;
	Child *child;
	GError *error; /* why there is no child */
};

static void run(const Host *host, int fd, const void *data)
{
	const Errand *errand = data;
	g_autoptr(json_t) result = errand->work(host, errand->data);
	g_autoptr(GString) line = g_string_new(NULL);

	json_append_line(line, result);
	fd_write_all(fd, line->str, line->len);
}

Errand *errand_start(const Host *host, ErrandWork work, const void *data, gint64 patience)
{
	Errand *errand = g_new(Errand, 1);

	*errand = (Errand){ work, data, patience, g_get_monotonic_time() + patience };
	errand->child = child_start(host, run, errand, &errand->error);
	return errand;
}

static json_t *await(const Errand *errand, GError **error)
{
	Child *child = errand->child;
	json_t *result = NULL;
	gint64 left = 0;

	while (!(result = child_receive(child)) && !child->closed &&
	       (left = errand->deadline - g_get_monotonic_time()) > 0)
		poll(&(struct pollfd){ child->fd, POLLIN, 0 }, 1, (int)(left / MILLISECOND) + 1);
	if (!result && child->closed)
		fail(error, ERROR_FAILED, "the process that asked has died");
	else if (!result)
		fail(error, ERROR_BUSY, "there was no answer in %d s",
		     (int)(errand->patience / SECOND));
	return result;
}

json_t *errand_finish(Errand *errand, GError **error)
{
	json_t *result = errand->child ? await(errand, error) : NULL;

	if (errand->error)
		g_propagate_error(error, errand->error);
	g_clear_pointer(&errand->child, child_free);
	g_free(errand);
	return result;
}
