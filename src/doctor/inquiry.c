#include "doctor/inquiry.h"

#include <poll.h>

#include "base/file.h"

struct Inquiry {
	InquiryWork work;
	const void *data;
	gint64 patience, deadline;
	Child *child;
	GError *error; /* why there is no child */
};

static void run(const Host *host, int fd, const void *data)
{
	const Inquiry *inquiry = data;
	g_autoptr(json_t) result = inquiry->work(host, inquiry->data);
	g_autoptr(GString) line = g_string_new(NULL);

	json_append_line(line, result);
	fd_write_all(fd, line->str, line->len);
}

Inquiry *inquiry_start(const Host *host, InquiryWork work, const void *data, gint64 patience)
{
	Inquiry *inquiry = g_new(Inquiry, 1);

	*inquiry = (Inquiry){ work, data, patience, g_get_monotonic_time() + patience };
	inquiry->child = child_start(host, run, inquiry, &inquiry->error);
	return inquiry;
}

static json_t *await(const Inquiry *inquiry, GError **error)
{
	Child *child = inquiry->child;
	json_t *result = NULL;
	gint64 left = 0;

	while (!(result = child_receive(child)) && !child->closed &&
	       (left = inquiry->deadline - g_get_monotonic_time()) > 0)
		poll(&(struct pollfd){ child->fd, POLLIN, 0 }, 1, (int)(left / MILLISECOND) + 1);
	if (!result && child->closed)
		fail(error, ERROR_FAILED, "the process that asked has died");
	else if (!result)
		fail(error, ERROR_BUSY, "there was no answer in %d s",
		     (int)(inquiry->patience / SECOND));
	return result;
}

json_t *inquiry_finish(Inquiry *inquiry, GError **error)
{
	json_t *result = inquiry->child ? await(inquiry, error) : NULL;

	if (inquiry->error)
		g_propagate_error(error, inquiry->error);
	g_clear_pointer(&inquiry->child, child_free);
	g_free(inquiry);
	return result;
}
