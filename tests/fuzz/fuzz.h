/* The fuzzers' targets, and what they share. docs/robustness.md has the method. */
#pragma once

#include "../unit/fixtures.h"

/* `text` has a NUL after its `size` bytes, and may have others among them. It aborts on a fault. */
typedef void Fuzz(const char *text, size_t size);

Fuzz fuzz_pattern, fuzz_units, fuzz_date, fuzz_policy, fuzz_app, fuzz_limits, fuzz_gres,
	fuzz_protocol, fuzz_grpc, fuzz_plugin_config, fuzz_oci, fuzz_cdi, fuzz_procfs, fuzz_mps;

typedef struct {
	const char *name; /* also of its directory of inputs */
	Fuzz *run;
} Target;

/* Ends with an empty one. */
extern const Target targets[];

void target_run(const Target *target, const void *bytes, size_t size);

/* Between the parts of an input that has several. */
#define NEXT_PART "\n%%\n"

/* Asserts that there is a result or else an error that says something. Returns the first. */
static inline bool check_outcome(bool succeeded, GError **error)
{
	if (succeeded)
		g_assert_no_error(*error);
	else
		g_assert_true(*error && *(*error)->message);
	g_clear_error(error);
	return succeeded;
}

/* The same, and that an error starts with the name of this file. */
static inline bool check_outcome_in(const char *file, bool succeeded, GError **error)
{
	if (*error && !g_str_has_prefix((*error)->message, file))
		g_error("this does not name %s: %s", file, (*error)->message);
	return check_outcome(succeeded, error);
}

/* Four GPUs that differ: one is AMD's, one is drained, and little is known of one. */
Inventory *unlike_gpus(void);

/* seams.c: what the linker puts in the place of the host. */

/* Until the target returns, every file reads as this. */
void seam_set_files(const char *text, size_t size);

/* Likewise, this stands for every program. It returns the output, or NULL for one that is missing.
 */
typedef char *SeamProgram(char **argv, const char *input, int *status);

void seam_set_program(SeamProgram *program);
