/*
 * Driving NVIDIA's MPS. Its program exits with 0 whatever it thinks of a command, so every setting
 * is read back. All that a restarted daemon needs to know is in the seat and its home.
 *
 * The last three functions can block in the driver, so they are for a child.
 */
#pragma once

#include <sys/socket.h>

#include "core/lease.h"
#include "host/host.h"

#define MPS_PROGRAM "nvidia-cuda-mps-control"

/* Who listens on a control socket. The pid is 0 if nobody does. */
struct ucred mps_listener(const char *pipe_directory, const char *socket_name);

/* False if a control daemon is known to have been started without that GPU. */
bool mps_may_have_gpu(pid_t daemon, const char *id);

typedef struct {
	bool started;	/* there was no control daemon */
	bool recovered; /* its server was in a fault, and has been replaced */
} MpsRepairs;

/*
 * Makes sure that a control daemon of ours runs, with a server that is fit for these leases and no
 * others. The administrator's is only checked.
 */
bool mps_ensure(const Host *host, const Seat *seat, const GPtrArray *leases, MpsRepairs *repairs,
		GError **error);

/* Ends one of ours, puts its cards' compute mode back, and removes its home. */
bool mps_stop(const Host *host, const Seat *seat, GError **error);

/* Ends the GPU work of the chosen clients, after which a signal to them harms no other. */
typedef bool (*MpsChoice)(pid_t client, const void *data);

bool mps_terminate(const Seat *seat, MpsChoice is_chosen, const void *data, GError **error);
