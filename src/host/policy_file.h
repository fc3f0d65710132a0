/* Reading the policy from where it is kept. */
#pragma once

#include "core/policy.h"
#include "host/host.h"

#define SYSTEM_POLICY "/etc/gpuward/policy.yaml"

typedef struct {
	char *path;
	bool required; /* it was named, so its absence is an error */
} PolicyFile;

/* NULL means $GPUWARD_POLICY or else the system's, either of which may be absent. */
PolicyFile *policy_file_new(const char *path);
void policy_file_free(PolicyFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PolicyFile, policy_file_free)

/* The policy as it holds on the host with this name, or with NULL on `host`. */
Policy *policy_file_load(const PolicyFile *file, const Host *host, const char *hostname,
			 GError **error);
