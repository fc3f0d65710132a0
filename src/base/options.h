/* Command lines, from one table that gives both the parsing and the --help. */
#pragma once

#include "base/error.h"

enum { EXIT_USAGE = 2 };

typedef struct {
	const char *name;
	char letter;	      /* or 0 */
	const char *argument; /* its name in the help; NULL for a flag */
	const char *help;
	const char **value; /* receives the argument, or for a flag its name */
	GPtrArray *values;  /* instead, for an option that can be repeated */
} Option;

typedef struct {
	const char *synopsis, *description, *examples;
	/* Options end at the first operand, because a command of the user's starts there. */
	bool wraps_command;
} Usage;

/*
 * Fills in the values of `options`, which ends with an empty row, and returns the operands, which
 * point into argv. On --help it prints the help and exits. Bad usage is ERROR_INVALID.
 */
char **options_parse(const Usage *usage, const Option *options, char **argv, GError **error);

/* Fails if there is an operand left. */
bool options_expect_end(char **operands, GError **error);
