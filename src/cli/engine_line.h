/* What gpuward must know of a `podman run` or `docker run` as a user has typed it. */
#pragma once

#include "base/error.h"

/* These point into the command. */
typedef struct {
	char **program; /* the engine, after any such word as sudo */
	char **verb;	/* "run", or the "container" before it */
	char **options; /* those of run */
	char **image;
	char **runtime_option; /* or NULL */
	const char *runtime, *user;
} EngineLine;

/* Whether a word is Podman or Docker, by name or by path. */
bool engine_line_is_program(const char *word);

bool engine_line_parse(char **command, EngineLine *line, GError **error);

/* Whether a word is --runtime, or its value. */
bool engine_line_names_runtime(const EngineLine *line, char **word);
