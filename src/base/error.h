/*
 * The one error convention: return false, NULL or -1 and fill a GError. Each layer adds what only
 * it knows, and the command or request handler reports it, once.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef enum {
	ERROR_FAILED,
	ERROR_INVALID,	  /* bad usage or a malformed message */
	ERROR_VERSION,	  /* a protocol version that we do not speak */
	ERROR_DENIED,	  /* the caller may not do this */
	ERROR_IMPOSSIBLE, /* waiting would not help */
	ERROR_BUSY,	  /* waiting would */
	ERROR_NOT_FOUND,
	ERROR_ENDED, /* the lease existed, and is over */
	ERROR_LIMIT, /* past a stated bound */
} ErrorCode;

#define GPUWARD_ERROR g_quark_from_static_string("gpuward")

/* These return false, so that a failure is one statement. fail_errno appends errno's text. */
bool fail(GError **error, ErrorCode code, const char *format, ...) G_GNUC_PRINTF(3, 4);
bool fail_errno(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
bool fail_within(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

bool error_is(const GError *error, ErrorCode code);

/* Codes as the socket protocol spells them. A name from a later release is ERROR_FAILED. */
const char *error_code_name(const GError *error);
ErrorCode error_code_from_name(const char *name);
