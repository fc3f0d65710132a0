/* Becoming a user's command, and failing to as a shell does. */
#pragma once

#include "base/error.h"

/* The statuses of a program that otherwise exits with its command's. */
enum { EXIT_REFUSED = 125, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

/* The code of an error in this domain is one of the last two. */
#define EXEC_ERROR g_quark_from_static_string("gpuward-exec")

#define USUAL_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* A program in PATH, which a hook may lack, or else in `fallback`, a list like it; or NULL. */
char *exec_find(const char *name, const char *fallback);

/* Fails if exec_command is sure to. */
bool exec_check(const char *program, GError **error);

/* Returns only to fail. */
bool exec_command(char **command, GError **error);
