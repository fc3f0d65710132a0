/* The limits of the plugin's gRPC server, through a real socket and nghttp2's client. */
#include <errno.h>
#include <nghttp2/nghttp2.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/file.h"
#include "nomad/grpc.h"

enum { PREFIX = 5 };

static struct sockaddr_un address = { AF_UNIX };
static socklen_t address_size = sizeof(address);

typedef struct {
	int fd;
	nghttp2_session *session;
} Client;

/* A message of zeros, with its prefix. */
typedef struct {
	size_t size, sent;
	bool endless;
	char outcome[128]; /* the trailers' values */
} Call;

static bool knows(const char *path)
{
	return true;
}

static void on_call(GrpcCall *call, const char *path, GBytes *request, void *data)
{
	grpc_finish(call, GRPC_OK, NULL);
}

static void on_last_hangup(void *data)
{
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
		     size_t name_size, const uint8_t *value, size_t size, uint8_t flags, void *data)
{
	Call *call = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);

	if (g_str_has_prefix((const char *)name, "grpc-"))
		g_strlcat(call->outcome, (const char *)value, sizeof(call->outcome));
	return 0;
}

static ssize_t give_body(nghttp2_session *session, int32_t stream, uint8_t *buffer, size_t room,
			 uint32_t *flags, nghttp2_data_source *source, void *data)
{
	Call *call = source->ptr;
	const size_t size = MIN(room, call->size - call->sent);
	const guint32 length = GUINT32_TO_BE(call->size - PREFIX);

	memset(buffer, 0, size);
	if (call->sent == 0)
		memcpy(buffer + 1, &length, sizeof(length));
	call->sent += size;
	if (call->sent == call->size && !call->endless)
		*flags = NGHTTP2_DATA_FLAG_EOF;
	return size > 0 ? (ssize_t)size : NGHTTP2_ERR_DEFERRED;
}

/* Lets both ends talk until neither has more to say. False if the server has hung up. */
static bool settle(const Client *client)
{
	for (;;) {
		const uint8_t *bytes = NULL;
		uint8_t chunk[4096];
		const ssize_t said = nghttp2_session_mem_send(client->session, &bytes);

		if (said > 0)
			send(client->fd, bytes, said, MSG_NOSIGNAL);
		while (g_main_context_iteration(NULL, FALSE))
			continue;
		const ssize_t heard = read(client->fd, chunk, sizeof(chunk));

		if (heard > 0)
			nghttp2_session_mem_recv(client->session, chunk, heard);
		else if (heard == 0 || errno != EAGAIN)
			return false;
		else if (said == 0)
			return true;
	}
}

static Client client_open(void)
{
	Client client = { socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0) };
	nghttp2_session_callbacks *callbacks = NULL;

	g_assert_cmpint(connect(client.fd, (struct sockaddr *)&address, address_size), ==, 0);
	nghttp2_session_callbacks_new(&callbacks);
	nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
	nghttp2_session_client_new(&client.session, callbacks, NULL);
	nghttp2_session_callbacks_del(callbacks);
	nghttp2_submit_settings(client.session, NGHTTP2_FLAG_NONE, NULL, 0);
	return client;
}

static void client_close(Client *client)
{
	nghttp2_session_del(client->session);
	close_fd(&client->fd);
	while (g_main_context_iteration(NULL, FALSE))
		continue;
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Client, client_close)

#define HEADER(name, value)                                                        \
	{                                                                          \
		(uint8_t *)(name), (uint8_t *)(value), strlen(name), strlen(value) \
	}

/* Returns its outcome so far. */
static const char *make_call(const Client *client, Call *call)
{
	const nghttp2_nv headers[] = { HEADER(":method", "POST"), HEADER(":scheme", "http"),
				       HEADER(":path", "/any"), HEADER(":authority", "plugin") };

	nghttp2_submit_request(client->session, NULL, headers, G_N_ELEMENTS(headers),
			       &(nghttp2_data_provider){ { .ptr = call }, give_body }, call);
	g_assert_true(settle(client));
	return call->outcome;
}

static void test_size_of_a_request(void)
{
	Call largest = { GRPC_MAX_REQUEST }, larger = { GRPC_MAX_REQUEST + 1 }, next = { PREFIX };
	g_auto(Client) client = client_open();

	g_assert_cmpstr(make_call(&client, &largest), ==, "0");
	g_assert_cmpstr(make_call(&client, &larger), ==, "8a request may have at most 1 MiB");
	g_assert_cmpstr(make_call(&client, &next), ==, "0");
}

static void test_unfinished_requests(void)
{
	Call calls[GRPC_MAX_UNFINISHED / GRPC_MAX_REQUEST], more = { PREFIX }, other = { PREFIX };
	g_auto(Client) client = client_open(), neighbour = client_open();

	for (size_t i = 0; i < G_N_ELEMENTS(calls); i++) {
		calls[i] = (Call){ GRPC_MAX_REQUEST, .endless = true };
		g_assert_cmpstr(make_call(&client, &calls[i]), ==, "");
	}
	g_assert_true(g_pattern_match_simple("8*at most 4 MiB", make_call(&client, &more)));
	g_assert_cmpstr(make_call(&neighbour, &other), ==, "0");
}

static void test_calls_at_once(void)
{
	g_auto(Client) client = client_open();

	g_assert_true(settle(&client));
	g_assert_cmpuint(nghttp2_session_get_remote_settings(
				 client.session, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS),
			 ==, GRPC_MAX_CALLS);
}

static void test_connections(void)
{
	Client clients[GRPC_MAX_CONNECTIONS + 1];

	for (size_t i = 0; i < G_N_ELEMENTS(clients); i++) {
		clients[i] = client_open();
		g_assert_cmpint(settle(&clients[i]), ==, i < GRPC_MAX_CONNECTIONS);
	}
	for (size_t i = 0; i < G_N_ELEMENTS(clients); i++)
		client_close(&clients[i]);
}

int main(int argc, char **argv)
{
	const int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);

	g_test_init(&argc, &argv, NULL);
	/* The kernel picks an address that is free. */
	g_assert_cmpint(bind(listener, (struct sockaddr *)&address, sizeof(sa_family_t)), ==, 0);
	g_assert_cmpint(getsockname(listener, (struct sockaddr *)&address, &address_size), ==, 0);
	g_assert_cmpint(listen(listener, 2), ==, 0);
	grpc_serve(listener, &(GrpcEvents){ knows, on_call, on_last_hangup });
	g_test_add_func("/grpc/size-of-a-request", test_size_of_a_request);
	g_test_add_func("/grpc/unfinished-requests", test_unfinished_requests);
	g_test_add_func("/grpc/calls-at-once", test_calls_at_once);
	g_test_add_func("/grpc/connections", test_connections);
	return g_test_run();
}
