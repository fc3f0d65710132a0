/* The stand-in control daemon. Its server is a process that only waits; the daemon does its work.
 */
#pragma once

#include <sys/socket.h>

#include "mps_wire.h"

/* The server's, the defaults for the next, or those of a v3 namespace. */
typedef struct {
	gint64 percent;
	json_t *memory; /* a GPU's ordinal or UUID, as it was given, to bytes; or "" for all */
} Limits;

typedef struct {
	char *name;
	int listener;
	Limits limits;
} Namespace;

typedef struct {
	int fd;
	struct ucred who;
	Namespace *space; /* or NULL */
	enum { CALLING, QUEUED, CONNECTED, TERMINATED } state;
	bool busy;
} Peer;

typedef struct {
	bool multi_user, v3, quitting;
	char **devices; /* UUIDs */
	int listener;
	Limits defaults, limits;
	pid_t server; /* or 0 */
	uid_t server_uid;
	char *server_name; /* under v3 */
	bool fault;
	GPtrArray *peers, *namespaces;
} Daemon;

/* Returns when it has been told to quit, or its socket is gone. */
void daemon_serve(Daemon *daemon);

void daemon_log(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* It ends at once if it cannot have its GPUs, or its user cannot reach the pipe directory. */
void daemon_start_server(Daemon *daemon, uid_t uid);
void daemon_stop_server(Daemon *daemon);

/* Those that its server has, as Peer. */
GPtrArray *daemon_clients(const Daemon *daemon);

/* Returns CUDA's number for how it went. */
int daemon_terminate(const Daemon *daemon, gint64 pid);

void daemon_drop_namespace(Daemon *daemon, Namespace *space);

/* As MPS reads a size back, which drops all below its unit. NULL for UNKNOWN. */
char *daemon_format_size(gint64 bytes);

/* mps_v2.c and mps_v3.c: each answers a command. */
void mps_v2_obey(Daemon *daemon, const Peer *peer, char **words, GString *reply);
void mps_v3_obey(Daemon *daemon, const Peer *peer, char **words, GString *reply);
