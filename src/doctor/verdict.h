/* What one check has to say: what is fine, what it could not look at, and what is wrong. */
#pragma once

#include "base/json.h"

typedef enum {
	SEVERITY_NOTE,	  /* it may well be meant so */
	SEVERITY_WARNING, /* things work, but less safely or less well than they could */
	SEVERITY_ERROR,	  /* something does not work */
} Severity;

/* A fault that we know. Users script against its id, and docs/doctor.md lists them all. */
typedef struct {
	const char *id;
	Severity severity;
} Ailment;

#define AILMENT(severity, id) ((Ailment){ id, SEVERITY_##severity })

typedef struct {
	const char *check;
	GString *summary;
	json_t *unchecked, *findings;
	Severity worst;
} Verdict;

Verdict *verdict_new(const char *check);
void verdict_free(Verdict *verdict);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Verdict, verdict_free)

/* Adds to the summary, which must hold whatever else is found. */
void verdict_say(Verdict *verdict, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Says what could not be checked, and why. */
void verdict_skip(Verdict *verdict, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Takes the cure. */
void verdict_find(Verdict *verdict, Ailment ailment, char *cure, const char *format, ...)
	G_GNUC_PRINTF(4, 5);

/* The same for a GPU as `list` prints it. Those with the same message share a finding. */
void verdict_find_on(Verdict *verdict, const json_t *gpu, Ailment ailment, char *cure,
		     const char *format, ...) G_GNUC_PRINTF(5, 6);

bool verdict_is_clean(const Verdict *verdict);

/* The check as `doctor` prints it, with its "findings". It is empty if nothing was said. */
json_t *verdict_to_json(const Verdict *verdict);

/*
 * A command for the shell. Each "%s" stands for a text, which is quoted where it has to be, so that
 * nothing from the host can become a command.
 */
char *cure(const char *format, ...) G_GNUC_PRINTF(1, 2);
