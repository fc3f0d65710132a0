/* Becoming a user's command, and failing to as a shell does. */
#pragma once

#include "base/error.h"

/* The statuses of a program that otherwise exits with its command's. */
enum { EXIT_REFUSED = 125, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

/* The code of an error in this domain is one of the last two. */
#define EXEC_ERROR g_quark_from_static_string("gpuward-exec")

/* Fails if exec_command is sure to. */
bool exec_check(const char *program, GError **error);

/* Returns only to fail. */
bool exec_command(char **command, GError **error);
