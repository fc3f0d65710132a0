#include "wire/protocol.h"

#include <sys/random.h>
#include <sys/socket.h>

json_t *protocol_message(const char *operation)
{
	return json_pack("{s:i, s:s}", "version", PROTOCOL_VERSION, "op", operation);
}

json_t *protocol_error(const GError *error)
{
	return json_pack("{s:{s:s, s:o}}", "error", "code", error_code_name(error), "message",
			 json_text(error->message));
}

bool protocol_read_error(const json_t *reply, GError **error)
{
	const json_t *details = json_object_get(reply, "error");

	return fail(error, error_code_from_name(json_get_text(details, "code")), "%s",
		    json_get_text(details, "message") ?: "the daemon gave no reason");
}

bool protocol_address(const char *path, struct sockaddr_un *address, GError **error)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	return g_strlcpy(address->sun_path, path, sizeof(address->sun_path)) <
		       sizeof(address->sun_path) ||
	       fail(error, ERROR_FAILED, "the socket's path is longer than %zu bytes: %s",
		    sizeof(address->sun_path) - 1, path);
}

char *protocol_token(void)
{
	guint64 bits = 0;

	if (getrandom(&bits, sizeof(bits), 0) != sizeof(bits))
		g_error("the kernel gives no random numbers");
	return g_strdup_printf("%016" G_GINT64_MODIFIER "x", bits);
}
