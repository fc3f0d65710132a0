/* gpuward-exporter: the daemon's status as Prometheus metrics. It needs no privilege. */
#include <event2/event.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/file.h"
#include "base/json.h"
#include "base/notify.h"
#include "base/options.h"
#include "base/text.h"
#include "exporter/connections.h"
#include "exporter/scrapes.h"

#define DEFAULT_ADDRESS "127.0.0.1:9835"

static const Usage usage = {
	.synopsis = "gpuward-exporter [--listen ADDR:PORT]",
	.description =
		"Serve the GPUs' readings, the leases and the queue to Prometheus, at /metrics.\n"
		"Run it as one of the policy's observers: by default, gpuward-exporter.\n"
		"Whoever can reach the address can read the metrics, users' names included.",
	.examples = "  gpuward-exporter\n"
		    "  gpuward-exporter --listen '[::]:9835'",
};

typedef struct {
	struct sockaddr_storage storage;
	int size;
} Address;

/* libevent's parser would also take an address with no port, or with more after it. */
static bool parse_address(const char *text, Address *address, GError **error)
{
	address->size = sizeof(address->storage);
	if (g_regex_match_simple("^(\\[.+\\]|[^:]+):[0-9]{1,5}$", text, 0, 0) &&
	    evutil_parse_sockaddr_port(text, (void *)&address->storage, &address->size) == 0)
		return true;
	return fail(error, ERROR_INVALID,
		    "--listen: '%s' is not an IP address and a port; write it like " DEFAULT_ADDRESS
		    ", 0.0.0.0:9835 or [::1]:9835",
		    text);
}

static int listen_on(const char *text, GError **error)
{
	Address address = { 0 };

	if (!parse_address(text, &address, error))
		return -1;
	autofd int fd =
		socket(address.storage.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd < 0 || evutil_make_listen_socket_reuseable(fd) < 0 ||
	    bind(fd, (void *)&address.storage, address.size) < 0 ||
	    listen(fd, CONNECTIONS_MAX) < 0) {
		fail_errno(error, "cannot listen on %s", text);
		return -1;
	}
	return take_fd(&fd);
}

static void on_signal(evutil_socket_t number, short what, void *base)
{
	event_base_loopbreak(base);
}

/* Takes the listener, and returns at SIGTERM. */
static void serve(int listener)
{
	struct event_base *base = event_base_new();
	struct evhttp *server = evhttp_new(base);
	struct event *end = evsignal_new(base, SIGTERM, on_signal, base);
	Connections *connections = connections_new(base, server);
	Scrapes *scrapes = scrapes_new(base, server);

	evsignal_add(end, NULL);
	evhttp_accept_socket(server, listener);
	notify_ready();
	event_base_dispatch(base);

	scrapes_free(scrapes);
	evhttp_free(server);
	connections_free(connections);
	event_free(end);
	event_base_free(base);
}

int main(int argc, char **argv)
{
	const char *address = DEFAULT_ADDRESS;
	const Option options[] = {
		{ "listen", 0, "ADDR:PORT", "Where to listen (default " DEFAULT_ADDRESS ")",
		  &address },
		{ 0 },
	};
	g_autoptr(GError) error = NULL;
	char **operands = options_parse(&usage, options, argv, &error);
	const int listener =
		operands && options_expect_end(operands, &error) ? listen_on(address, &error) : -1;

	if (listener < 0) {
		const bool misused = error_is(error, ERROR_INVALID);

		say("%s%s", error->message, misused ? "; see 'gpuward-exporter --help'" : "");
		return misused ? EXIT_USAGE : EXIT_FAILURE;
	}
	signal(SIGPIPE, SIG_IGN);
	json_init();
	event_set_mem_functions(g_malloc, g_realloc, g_free);
	say("serving http://%s/metrics", address);
	serve(listener);
	return EXIT_SUCCESS;
}
