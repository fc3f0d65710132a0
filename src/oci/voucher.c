#include "oci/voucher.h"

#include "base/exec.h"
#include "base/file.h"
#include "base/text.h"
#include "wire/endpoint.h"
#include "wire/protocol.h"

#define SOURCE "/dev/null"
#define PREFIX "/.gpuward/"

void voucher_clear(Voucher *voucher)
{
	g_clear_pointer(&voucher->secret, g_free);
	g_clear_pointer(&voucher->socket, g_free);
}

char *voucher_to_volume(const Voucher *voucher)
{
	return g_strconcat(SOURCE ":" PREFIX, voucher->secret,
			   g_str_equal(voucher->socket, SYSTEM_SOCKET) ? "" : voucher->socket,
			   NULL);
}

bool voucher_from_mount(Voucher *voucher, const json_t *mount)
{
	const char *destination = json_get_text(mount, "destination") ?: "";

	if (!text_same(json_get_text(mount, "source"), SOURCE) ||
	    !g_str_has_prefix(destination, PREFIX))
		return false;
	const char *secret = destination + strlen(PREFIX), *socket = strchrnul(secret, '/');

	voucher_clear(voucher);
	*voucher = (Voucher){ g_strndup(secret, socket - secret),
			      g_strdup(*socket ? socket : SYSTEM_SOCKET) };
	return true;
}

/* Without an environment of its own, crun would give it the image's. */
json_t *voucher_to_hook(const Voucher *voucher, const char *kind)
{
	return json_pack("{s:s, s:o, s:[s, s, o, o], s:[s]}", "hookName", "createRuntime", "path",
			 json_text_take(path_beside_program(RUNTIME_PROGRAM)), "args",
			 RUNTIME_PROGRAM, kind, json_text(voucher->secret),
			 json_text(voucher->socket), "env", "PATH=" USUAL_PATH);
}
