#include "exporter/scrapes.h"

#include <event2/buffer.h>
#include <event2/event.h>

#include "base/text.h"
#include "exporter/connections.h"
#include "exporter/metrics.h"
#include "exporter/page.h"
#include "wire/client.h"
#include "wire/errand.h"

#define PLAIN_TEXT "text/plain; charset=utf-8"

enum { PATIENCE_SECONDS = 4 }; /* Prometheus's own is 10 by default */

struct Scrapes {
	struct event_base *base;
	GQueue waiting; /* struct evhttp_request */
	Errand *errand; /* a slow one outlasts the scrapes that it was for */
	struct event *patience;
	bool down; /* as it was last logged */
};

static void reply(struct evhttp_request *request, int code, const char *type, const char *text)
{
	struct evkeyvalq *headers = evhttp_request_get_output_headers(request);

	evhttp_add_header(headers, "Content-Type", type);
	evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
	evhttp_add_header(headers, "Connection", "close");
	if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD)
		evbuffer_add(evhttp_request_get_output_buffer(request), text, strlen(text));
	evhttp_send_reply(request, code, NULL, NULL);
}

static void answer_all(Scrapes *scrapes, const json_t *status)
{
	g_autoptr(GString) page = metrics_render(status);

	evtimer_del(scrapes->patience);
	while (scrapes->waiting.head)
		reply(g_queue_pop_head(&scrapes->waiting), HTTP_OK, PAGE_CONTENT_TYPE, page->str);
	if (scrapes->down != !status)
		say("%s", status ? "the daemon answers again"
				 : "no daemon answers; 'gpuward doctor' may say why");
	scrapes->down = !status;
}

static void on_impatience(evutil_socket_t fd, short what, void *scrapes)
{
	answer_all(scrapes, NULL);
}

static void on_status(evutil_socket_t fd, short what, void *data)
{
	Scrapes *scrapes = data;
	g_autoptr(json_t) status = errand_finish(&scrapes->errand, NULL);

	answer_all(scrapes, status);
}

/* Between scrapes the cards are left alone, and `readings` waits longer for them than `status`. */
static json_t *fetch(json_t *message, GError **error)
{
	g_autoptr(json_t) question = protocol_message("readings");

	json_decref(client_ask_if_running(question));
	return client_ask_if_running(message);
}

static void on_scrape(struct evhttp_request *request, void *data)
{
	Scrapes *scrapes = data;

	if (scrapes->waiting.length >= CONNECTIONS_MAX) {
		reply(request, HTTP_SERVUNAVAIL, PLAIN_TEXT, "Too many scrapes are waiting.\n");
		return;
	}
	if (!scrapes->waiting.head)
		evtimer_add(scrapes->patience, &(struct timeval){ .tv_sec = PATIENCE_SECONDS });
	g_queue_push_tail(&scrapes->waiting, request);
	if (scrapes->errand)
		return;
	scrapes->errand = errand_start(fetch, protocol_message("status"));
	event_base_once(scrapes->base, errand_fd(scrapes->errand), EV_READ, on_status, scrapes,
			NULL);
}

static void on_other(struct evhttp_request *request, void *data)
{
	const bool front = g_str_equal(evhttp_request_get_uri(request), "/");

	reply(request, front ? HTTP_OK : HTTP_NOTFOUND, PLAIN_TEXT,
	      "gpuward's metrics are at /metrics.\n");
}

Scrapes *scrapes_new(struct event_base *base, struct evhttp *server)
{
	Scrapes *scrapes = g_memdup2(&(Scrapes){ base }, sizeof(Scrapes));

	scrapes->patience = evtimer_new(base, on_impatience, scrapes);
	evhttp_set_allowed_methods(server, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
	evhttp_set_cb(server, "/metrics", on_scrape, scrapes);
	evhttp_set_gencb(server, on_other, NULL);
	return scrapes;
}

void scrapes_free(Scrapes *scrapes)
{
	/* A request whose client has left is freed only by its answer. */
	while (scrapes->waiting.head)
		reply(g_queue_pop_head(&scrapes->waiting), HTTP_SERVUNAVAIL, PLAIN_TEXT, "");
	event_free(scrapes->patience);
	g_free(scrapes);
}
