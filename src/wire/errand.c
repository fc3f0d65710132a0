#include "wire/errand.h"

#include <errno.h>
#include <sys/eventfd.h>

#include "base/file.h"

/* Until it is joined, the thread owns the message, the result and the error. */
struct Errand {
	ErrandWork work;
	json_t *message, *result;
	GError *error;
	GThread *thread;
	int done;
};

static void *run(void *data)
{
	Errand *errand = data;

	errand->result = errand->work(errand->message, &errand->error);
	eventfd_write(errand->done, 1);
	return NULL;
}

Errand *errand_start(ErrandWork work, json_t *message)
{
	Errand *errand = g_new(Errand, 1);

	*errand = (Errand){ work, message, .done = eventfd(0, EFD_CLOEXEC) };
	if (errand->done < 0)
		g_error("cannot make an eventfd: %s", strerror(errno));
	errand->thread = g_thread_new("errand", run, errand);
	return errand;
}

int errand_fd(const Errand *errand)
{
	return errand ? errand->done : -1;
}

json_t *errand_finish(Errand **errand, GError **error)
{
	g_autofree Errand *finished = g_steal_pointer(errand);

	g_thread_join(finished->thread);
	close_fd(&finished->done);
	json_decref(finished->message);
	if (finished->error)
		g_propagate_error(error, finished->error);
	return finished->result;
}
