#include "daemon/op.h"

bool op_usage(Broker *broker, Connection *connection, GError **error)
{
	return fail(error, ERROR_FAILED, "PLACEHOLDER");
}
