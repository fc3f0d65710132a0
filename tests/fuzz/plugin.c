/* What Nomad sends its plugin: gRPC, and a configuration in MessagePack. */
#include <sys/socket.h>
#include <sys/un.h>

#include "base/array.h"
#include "base/file.h"
#include "fuzz.h"
#include "nomad/config.h"
#include "nomad/grpc.h"

enum { PREFIX = 5, FRAME_HEADER = 9, FRAME_MAX = 16384 };

/* HTTP/2's preface, and empty settings. */
static const char GREETING[] = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0";

/* The headers of a POST to /once on stream 1. */
static const char HEADERS[] = "\0\0\14\1\4\0\0\0\1\203\206\4\5/once\1\1h";

static struct {
	struct sockaddr_un address;
	socklen_t address_size;
	GPtrArray *streams; /* GrpcCall */
	GPtrArray *heard;   /* GBytes */
	bool connected;
} server;

static bool knows(const char *path)
{
	return g_str_equal(path, "/once") || g_str_equal(path, "/stream");
}

/* It echoes. A stream stays open, and also gets the messages of later calls. */
static void on_call(GrpcCall *call, const char *path, GBytes *request, void *data)
{
	g_assert_true(knows(path));
	g_ptr_array_add(server.heard, g_bytes_ref(request));
	array_foreach(GrpcCall, stream, server.streams)
		grpc_send(stream, g_bytes_ref(request));
	grpc_send(call, g_bytes_ref(request));
	if (g_str_equal(path, "/once"))
		grpc_finish(call, GRPC_OK, NULL);
	else
		g_ptr_array_add(server.streams, grpc_call_ref(call));
}

static void on_last_hangup(void *data)
{
	array_foreach(const GrpcCall, stream, server.streams)
		g_assert_false(grpc_call_is_open(stream));
	g_ptr_array_set_size(server.streams, 0);
	server.connected = false;
}

/* The kernel picks an address that is free. */
static void start_server(void)
{
	const int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
	struct sockaddr *address = (struct sockaddr *)&server.address;

	server.address.sun_family = AF_UNIX;
	server.address_size = sizeof(server.address);
	server.streams = array_new(grpc_call_unref);
	server.heard = array_new(g_bytes_unref);
	g_assert_cmpint(bind(listener, address, sizeof(sa_family_t)), ==, 0);
	g_assert_cmpint(getsockname(listener, address, &server.address_size), ==, 0);
	g_assert_cmpint(listen(listener, 1), ==, 0);
	grpc_serve(listener, &(GrpcEvents){ knows, on_call, on_last_hangup });
}

/* Sends the frames and hangs up. The server must let go of the connection, and of its calls. */
static void converse(const char *frames, size_t size)
{
	autofd int client = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
	char chunk[4096];

	g_ptr_array_set_size(server.heard, 0);
	g_assert_cmpint(connect(client, (struct sockaddr *)&server.address, server.address_size),
			==, 0);
	g_assert_true(fd_write_all(client, GREETING, sizeof(GREETING) - 1) &&
		      fd_write_all(client, frames, size));
	shutdown(client, SHUT_WR);
	for (server.connected = true; server.connected;)
		if (read(client, chunk, sizeof(chunk)) <= 0)
			g_main_context_iteration(NULL, TRUE);
}

/* As the body of a call, it is heard just if it is one plain message, and then unchanged. */
static void check_as_body(const char *body, size_t size)
{
	const char data[FRAME_HEADER] = { 0, (char)(size >> 8), (char)size, 0, 1, 0, 0, 0, 1 };
	const size_t length = size - PREFIX;
	const char prefix[PREFIX] = { 0, 0, 0, (char)(length >> 8), (char)length };
	const bool valid = size >= PREFIX && memcmp(body, prefix, PREFIX) == 0;
	g_autoptr(GString) frames = g_string_new_len(HEADERS, sizeof(HEADERS) - 1);

	g_string_append_len(g_string_append_len(frames, data, sizeof(data)), body, (gssize)size);
	converse(frames->str, frames->len);
	g_assert_cmpuint(server.heard->len, ==, valid);
	array_foreach(GBytes, heard, server.heard)
		g_assert_cmpmem(g_bytes_get_data(heard, NULL), g_bytes_get_size(heard),
				body + PREFIX, length);
}

void fuzz_grpc(const char *text, size_t size)
{
	if (!server.heard)
		start_server();
	converse(text, size);
	check_as_body(text, MIN(size, FRAME_MAX));
}

void fuzz_plugin_config(const char *text, size_t size)
{
	g_autoptr(GError) error = NULL;
	Config *config = config_read(text, size, size % 2, &error);

	if (!check_outcome(config, &error))
		return;
	g_assert_true(config->period >= SECOND && config->period <= DURATION_MAX);
	g_assert_cmpint(config->mps != NULL, ==, config_serves(config, "nvidia"));
	json_each(daemon, config->mps)
		g_assert_true(g_path_is_absolute(json_get_text(daemon, "pipe-directory")));
	config_free(config);
}
