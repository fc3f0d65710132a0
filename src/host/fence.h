/*
 * The fence in the kernel: one device program at the top of the cgroup hierarchy, with its set of
 * passes. It outlives the daemon. Each socket has a fence of its own, so a daemon for another root
 * never touches the host's.
 */
#pragma once

#include "base/error.h"
#include "host/device_program.h"

typedef struct {
	int hierarchy_fd; /* borrowed */
	int passes_fd;
	guint32 id;
	bool nested; /* a pass holds below its cgroup too */
} Fence;

/*
 * Takes the place of that socket's earlier fence, in one step, and with these passes (FencePass).
 * After a failure the earlier one stands.
 */
Fence *fence_raise(int hierarchy_fd, const char *socket_path, const FencePlan *plan,
		   const GArray *passes, GError **error);

/* Lets go of it, and leaves it standing. */
void fence_free(Fence *fence);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Fence, fence_free)

/* As the kernel tells now. */
bool fence_stands(const Fence *fence);

bool fence_add_pass(const Fence *fence, const FencePass *pass, GError **error);
void fence_remove_pass(const Fence *fence, const FencePass *pass);

/* These are for one socket's fence, or with NULL for any. They give how many stood, or -1. */
int fence_count(int hierarchy_fd, const char *socket_path, GError **error);
int fence_take_down(int hierarchy_fd, const char *socket_path, GError **error);
