/*
 * How the stand-in MPS's programs talk: a JSON object to a packet. NVIDIA's own format is not
 * public, and gpuward never speaks it.
 */
#pragma once

#include "base/json.h"

/* Of CUDA's numbers for errors. */
enum {
	CUDA_OUT_OF_MEMORY = 2,
	CUDA_BUSY = 46,
	CUDA_NO_DEVICE = 100,
	CUDA_INVALID_CONTEXT = 201,
	CUDA_ILLEGAL_ADDRESS = 700,
	CUDA_MPS_CONNECTION_FAILED = 805,
	CUDA_MPS_RPC_FAILURE = 806,
	CUDA_MPS_NOT_READY = 807,
	CUDA_MPS_TERMINATED = 810
};

const char *mps_pipe_directory(void);

/* To the socket "control" in a directory. -1 on failure. */
int mps_connect(const char *directory);
int mps_listen(const char *directory);

/* Takes the message. */
void mps_send(int fd, json_t *message);

/* NULL at the end. */
json_t *mps_receive(int fd);

/* MPS's sizes: an integer, and G, M, GB or MB, all binary. Otherwise UNKNOWN. */
gint64 mps_parse_size(const char *text);
