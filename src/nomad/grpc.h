/* A gRPC server over cleartext HTTP/2, on GLib's main loop. Each call has one message in, and any
 * number out. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum {
	GRPC_MAX_REQUEST = 1 << 20,
	GRPC_MAX_UNFINISHED = 4 << 20, /* all the requests that a connection is still sending */
	GRPC_MAX_CONNECTIONS = 16,
	GRPC_MAX_CALLS = 100,
};

typedef enum {
	GRPC_OK = 0,
	GRPC_UNKNOWN = 2,
	GRPC_INVALID = 3,
	GRPC_TOO_LARGE = 8,
	GRPC_UNIMPLEMENTED = 12
} GrpcStatus;

typedef struct GrpcCall GrpcCall;

typedef struct {
	/* Whether a method exists. Any other is refused without waiting for its message. */
	bool (*knows)(const char *path);
	/* To answer later, it takes a reference. */
	void (*on_call)(GrpcCall *call, const char *path, GBytes *request, void *data);
	void (*on_last_hangup)(void *data);
	void *data;
} GrpcEvents;

/* It serves for as long as the program runs. */
void grpc_serve(int listener, const GrpcEvents *events);

GrpcCall *grpc_call_ref(GrpcCall *call);
void grpc_call_unref(GrpcCall *call);

/* False once it is finished, or its client has gone. After that, the next two do nothing. */
bool grpc_call_is_open(const GrpcCall *call);

/* Takes the message. Our streams carry whole states, so one that has not begun to leave is
 * replaced. */
void grpc_send(GrpcCall *call, GBytes *message);

void grpc_finish(GrpcCall *call, GrpcStatus status, const char *complaint);
