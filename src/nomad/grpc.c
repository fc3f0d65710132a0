#include "nomad/grpc.h"

#include <errno.h>
#include <nghttp2/nghttp2.h>
#include <sys/socket.h>

#include "base/array.h"
#include "base/file.h"
#include "base/watch.h"

enum { PREFIX = 5 }; /* before each message: a flag for compression, and its length */

typedef struct {
	int listener;
	GrpcEvents events;
	unsigned connections;
	Watch accepting;
} Server;

typedef struct {
	Server *server;
	int fd;
	nghttp2_session *session;
	GPtrArray *calls;
	Watch io;
} Peer;

struct GrpcCall {
	Peer *peer; /* NULL once its stream is closed */
	int32_t stream;
	char *path;
	GByteArray *input, *output;
	GBytes *next;
	bool answering, finished;
	GrpcStatus status;
	char *complaint;
};

#define HEADER(name, value)                                                         \
	{                                                                           \
		(uint8_t *)(name), (uint8_t *)(value), strlen(name), strlen(value), \
			NGHTTP2_NV_FLAG_NONE                                        \
	}

GrpcCall *grpc_call_ref(GrpcCall *call)
{
	return g_rc_box_acquire(call);
}

static void call_clear(void *data)
{
	GrpcCall *call = data;

	g_free(call->path);
	g_byte_array_unref(call->input);
	g_byte_array_unref(call->output);
	g_clear_pointer(&call->next, g_bytes_unref);
	g_free(call->complaint);
}

void grpc_call_unref(GrpcCall *call)
{
	g_rc_box_release_full(call, call_clear);
}

static void call_close(void *call)
{
	((GrpcCall *)call)->peer = NULL;
	grpc_call_unref(call);
}

bool grpc_call_is_open(const GrpcCall *call)
{
	return call->peer && !call->finished;
}

static void on_ready(void *data);

static void await_io(Peer *peer)
{
	watch_fd(&peer->io, peer->fd,
		 G_IO_IN | G_IO_HUP | (nghttp2_session_want_write(peer->session) ? G_IO_OUT : 0),
		 on_ready, peer);
}

static void frame_next(GrpcCall *call)
{
	g_autoptr(GBytes) message = g_steal_pointer(&call->next);
	const guint32 length = GUINT32_TO_BE(g_bytes_get_size(message));

	g_byte_array_append(call->output, (const guint8 *)"", 1);
	g_byte_array_append(call->output, (const guint8 *)&length, sizeof(length));
	g_byte_array_append(call->output, g_bytes_get_data(message, NULL),
			    g_bytes_get_size(message));
}

static void submit_trailers(const GrpcCall *call)
{
	g_autofree char *status = g_strdup_printf("%d", call->status);
	g_autofree char *complaint = g_uri_escape_string(call->complaint ?: "", " ", FALSE);
	const nghttp2_nv trailers[] = { HEADER("grpc-status", status),
					HEADER("grpc-message", complaint) };

	nghttp2_submit_trailer(call->peer->session, call->stream, trailers,
			       call->complaint ? 2 : 1);
}

static ssize_t give_output(nghttp2_session *session, int32_t stream, uint8_t *buffer, size_t room,
			   uint32_t *flags, nghttp2_data_source *source, void *peer)
{
	GrpcCall *call = source->ptr;

	if (call->output->len == 0 && call->next)
		frame_next(call);
	const size_t size = MIN(room, call->output->len);

	if (size > 0) {
		memcpy(buffer, call->output->data, size);
		g_byte_array_remove_range(call->output, 0, size);
	}
	if (call->output->len == 0 && !call->next && call->finished) {
		*flags = NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
		submit_trailers(call);
	} else if (size == 0) {
		return NGHTTP2_ERR_DEFERRED;
	}
	return (ssize_t)size;
}

static void go_on(GrpcCall *call)
{
	const nghttp2_nv headers[] = { HEADER(":status", "200"),
				       HEADER("content-type", "application/grpc") };
	nghttp2_session *session = call->peer->session;

	if (call->answering)
		nghttp2_session_resume_data(session, call->stream);
	else
		nghttp2_submit_response(session, call->stream, headers, G_N_ELEMENTS(headers),
					&(nghttp2_data_provider){ { .ptr = call }, give_output });
	call->answering = true;
	await_io(call->peer);
}

void grpc_send(GrpcCall *call, GBytes *message)
{
	g_autoptr(GBytes) taken = message;

	if (!grpc_call_is_open(call))
		return;
	g_clear_pointer(&call->next, g_bytes_unref);
	call->next = g_steal_pointer(&taken);
	go_on(call);
}

static void drop_input(GrpcCall *call)
{
	g_byte_array_unref(call->input);
	call->input = g_byte_array_new();
}

void grpc_finish(GrpcCall *call, GrpcStatus status, const char *complaint)
{
	if (!grpc_call_is_open(call))
		return;
	drop_input(call);
	call->finished = true;
	call->status = status;
	call->complaint = g_strdup(complaint);
	go_on(call);
}

static int on_begin(nghttp2_session *session, const nghttp2_frame *frame, void *data)
{
	Peer *peer = data;

	if (frame->headers.cat != NGHTTP2_HCAT_REQUEST)
		return 0;
	GrpcCall *call = g_rc_box_new(GrpcCall);

	*call = (GrpcCall){ peer, frame->hd.stream_id, NULL, g_byte_array_new(),
			    g_byte_array_new() };
	g_ptr_array_add(peer->calls, call);
	return nghttp2_session_set_stream_user_data(session, call->stream, call);
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
		     size_t name_size, const uint8_t *value, size_t size, uint8_t flags, void *peer)
{
	GrpcCall *call = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);

	if (call && !call->path && g_str_equal((const char *)name, ":path"))
		call->path = g_strndup((const char *)value, size);
	return 0;
}

static size_t count_unfinished(const Peer *peer)
{
	size_t bytes = 0;

	array_foreach(const GrpcCall, call, peer->calls)
		bytes += call->input->len;
	return bytes;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t stream, const uint8_t *bytes,
		   size_t size, void *peer)
{
	GrpcCall *call = nghttp2_session_get_stream_user_data(session, stream);

	if (!call || call->finished)
		return 0;
	if (call->input->len + size > GRPC_MAX_REQUEST)
		grpc_finish(call, GRPC_TOO_LARGE, "a request may have at most 1 MiB");
	else if (count_unfinished(peer) + size > GRPC_MAX_UNFINISHED)
		grpc_finish(call, GRPC_TOO_LARGE,
			    "a connection's unfinished requests may have at most 4 MiB");
	else
		g_byte_array_append(call->input, bytes, size);
	return 0;
}

static void dispatch(GrpcCall *call)
{
	const GrpcEvents *events = &call->peer->server->events;
	const GByteArray *input = call->input;
	guint32 length = 0;

	if (input->len >= PREFIX)
		memcpy(&length, input->data + 1, sizeof(length));
	if (input->len < PREFIX || input->data[0] != 0 ||
	    GUINT32_FROM_BE(length) != input->len - PREFIX) {
		grpc_finish(call, GRPC_INVALID, "a request is one message, not compressed");
		return;
	}
	g_autoptr(GBytes) request = g_bytes_new(input->data + PREFIX, input->len - PREFIX);

	drop_input(call);
	events->on_call(call, call->path, request, events->data);
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *data)
{
	GrpcCall *call = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
	const Peer *peer = data;

	if (!call || call->finished ||
	    (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA))
		return 0;
	if (!peer->server->events.knows(call->path ?: ""))
		grpc_finish(call, GRPC_UNIMPLEMENTED, "there is no such method");
	else if (frame->hd.flags & NGHTTP2_FLAG_END_STREAM)
		dispatch(call);
	return 0;
}

static int on_stream_close(nghttp2_session *session, int32_t stream, uint32_t code, void *peer)
{
	g_ptr_array_remove(((Peer *)peer)->calls,
			   nghttp2_session_get_stream_user_data(session, stream));
	return 0;
}

static ssize_t write_out(nghttp2_session *session, const uint8_t *bytes, size_t size, int flags,
			 void *peer)
{
	const ssize_t sent = send(((Peer *)peer)->fd, bytes, size, MSG_NOSIGNAL);

	return sent >= 0	 ? sent
	       : errno == EAGAIN ? NGHTTP2_ERR_WOULDBLOCK
				 : NGHTTP2_ERR_CALLBACK_FAILURE;
}

static void peer_free(Peer *peer)
{
	Server *server = peer->server;

	watch_clear(&peer->io);
	nghttp2_session_del(peer->session);
	g_ptr_array_unref(peer->calls);
	close_fd(&peer->fd);
	g_free(peer);
	if (--server->connections == 0)
		server->events.on_last_hangup(server->events.data);
}

static void on_ready(void *data)
{
	Peer *peer = data;
	guint8 chunk[16384];
	const ssize_t size = read(peer->fd, chunk, sizeof(chunk));
	const bool well = size > 0 ? nghttp2_session_mem_recv(peer->session, chunk, size) >= 0
				   : size < 0 && errno == EAGAIN;

	if (well && nghttp2_session_send(peer->session) == 0 &&
	    (nghttp2_session_want_read(peer->session) || nghttp2_session_want_write(peer->session)))
		await_io(peer);
	else
		peer_free(peer);
}

static void start_session(Peer *peer)
{
	const nghttp2_settings_entry settings = { NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS,
						  GRPC_MAX_CALLS };
	nghttp2_session_callbacks *callbacks = NULL;

	if (nghttp2_session_callbacks_new(&callbacks) != 0)
		g_error("out of memory");
	nghttp2_session_callbacks_set_send_callback(callbacks, write_out);
	nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin);
	nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
	nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
	nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
	nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_close);
	if (nghttp2_session_server_new(&peer->session, callbacks, peer) != 0)
		g_error("out of memory");
	nghttp2_session_callbacks_del(callbacks);
	nghttp2_submit_settings(peer->session, NGHTTP2_FLAG_NONE, &settings, 1);
}

static void on_connection(void *data)
{
	Server *server = data;
	autofd int fd = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

	if (fd < 0 || server->connections == GRPC_MAX_CONNECTIONS)
		return;
	Peer *peer = g_new(Peer, 1);

	*peer = (Peer){ server, take_fd(&fd), .calls = g_ptr_array_new_with_free_func(call_close) };
	server->connections++;
	start_session(peer);
	await_io(peer);
}

void grpc_serve(int listener, const GrpcEvents *events)
{
	static Server server;

	server = (Server){ listener, *events };
	watch_fd(&server.accepting, listener, G_IO_IN, on_connection, &server);
}
