#include "base/error.h"

#include <errno.h>

#include "base/text.h"

static const char *const names[] = {
	[ERROR_FAILED] = "failed",	   [ERROR_INVALID] = "invalid",
	[ERROR_VERSION] = "version",	   [ERROR_DENIED] = "denied",
	[ERROR_IMPOSSIBLE] = "impossible", [ERROR_BUSY] = "busy",
	[ERROR_NOT_FOUND] = "not-found",   [ERROR_ENDED] = "ended",
	[ERROR_LIMIT] = "limit",
};

bool fail(GError **error, ErrorCode code, const char *format, ...)
{
	g_autofree char *message = FORMAT_ARGUMENTS(format);

	g_set_error_literal(error, GPUWARD_ERROR, code, message);
	return false;
}

bool fail_errno(GError **error, const char *format, ...)
{
	int cause = errno;
	g_autofree char *message = FORMAT_ARGUMENTS(format);

	fail(error, ERROR_FAILED, "%s: %s", message, strerror(cause));
	errno = cause;
	return false;
}

bool fail_within(GError **error, const char *format, ...)
{
	g_autofree char *context = FORMAT_ARGUMENTS(format);

	g_prefix_error(error, "%s: ", context);
	return false;
}

bool error_is(const GError *error, ErrorCode code)
{
	return g_error_matches(error, GPUWARD_ERROR, code);
}

const char *error_code_name(const GError *error)
{
	return names[error->domain == GPUWARD_ERROR ? error->code : ERROR_FAILED];
}

ErrorCode error_code_from_name(const char *name)
{
	for (size_t code = 0; code < G_N_ELEMENTS(names); code++)
		if (g_strcmp0(names[code], name) == 0)
			return code;
	return ERROR_FAILED;
}
