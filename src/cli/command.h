/* The commands of `gpuward`, a file each. They decide nothing: they ask the daemon, and show. */
#pragma once

#include "base/json.h"
#include "base/options.h"

typedef struct {
	const char *name, *summary;
	/* argv[0] is the command's name. */
	bool (*run)(char **argv, GError **error);
	/* The exit status for an error. Optional: 2 for bad usage, and otherwise 1. */
	int (*status_of)(const GError *error);
} Command;

extern const Command list_command, status_command, run_command, acquire_command, release_command,
	extend_command, adopt_command, fence_command, drain_command, resume_command,
	capture_command, labels_command, explain_command, check_command, export_command,
	reload_command, container_command, ticket_command, deploy_command, undeploy_command,
	apps_command, exec_in_command, slurm_command;
extern const Command top_command, usage_command, doctor_command;
