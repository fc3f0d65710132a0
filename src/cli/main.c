#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"
#include "version.h"

/* clang-format off */
static const Command *const commands[] = {
	&list_command, &status_command, &top_command, &usage_command,
	&run_command, &acquire_command, &extend_command, &release_command, &adopt_command,
	&container_command, &ticket_command,
	&deploy_command, &apps_command, &exec_in_command, &undeploy_command,
	&labels_command, &explain_command, &check_command, &reload_command,
	&drain_command, &resume_command, &fence_command,
	&export_command, &slurm_command, &doctor_command, &capture_command,
};
/* clang-format on */

static void print_help(FILE *out)
{
	fputs("Usage: gpuward COMMAND [OPTION...]\n\n"
	      "Lease this host's GPUs, and have the kernel keep each job to its own.\n\n"
	      "Commands:\n",
	      out);
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
		fprintf(out, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
	fputs("\nOptions:\n"
	      "  -h, --help     Show this help; after a command, show that command's\n"
	      "      --version  Show the version\n\n"
	      "Examples:\n"
	      "  gpuward run -n 2 -- python train.py\n"
	      "  gpuward status\n",
	      out);
}

static int execute(const Command *command, char **argv)
{
	g_autoptr(GError) error = NULL;

	if (command->run(argv, &error) && output_flush(&error))
		return EXIT_SUCCESS;
	const bool misused = error_is(error, ERROR_INVALID);

	if (misused)
		say("%s; see 'gpuward %s --help'", error->message, command->name);
	else
		say("%s", error->message);
	if (command->status_of)
		return command->status_of(error);
	return misused ? EXIT_USAGE : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
	if (argc < 2) {
		print_help(stderr);
		return EXIT_USAGE;
	}
	json_init();
	const bool help = g_str_equal(argv[1], "help");
	const char *name = help ? argv[2] ?: "--help" : argv[1];

	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
		if (g_str_equal(name, commands[i]->name))
			return execute(commands[i],
				       help ? (char *[]){ argv[2], "--help", NULL } : argv + 1);

	if (g_str_equal(name, "--help") || g_str_equal(name, "-h")) {
		print_help(stdout);
	} else if (g_str_equal(name, "--version")) {
		puts("gpuward " GPUWARD_VERSION);
	} else {
		say("unknown command '%s'; see 'gpuward --help'", name);
		return EXIT_USAGE;
	}
	return EXIT_SUCCESS;
}
