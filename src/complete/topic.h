/* What each program and command takes. man/generate.py fills it in from their --help. */
#pragma once

#include "base/options.h"

/* Each list ends with an empty row. */
typedef struct Topic {
	const char *name, *summary;
	const Option *options;
	const char *const *operands;  /* "ID", "cdi|gres"; and "--" where a command starts */
	const struct Topic *commands; /* or NULL */
} Topic;

extern const Topic *const programs;
