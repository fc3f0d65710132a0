#include "base/notify.h"

#include <sys/socket.h>
#include <sys/un.h>

#include "base/file.h"

void notify_ready(void)
{
	static const char ready[] = "READY=1";
	const char *path = g_getenv("NOTIFY_SOCKET");
	struct sockaddr_un address = { AF_UNIX };

	if (!path || strlen(path) >= sizeof(address.sun_path))
		return;
	autofd int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	const size_t length = g_strlcpy(address.sun_path, path, sizeof(address.sun_path));

	if (*path == '@')
		*address.sun_path = '\0';
	sendto(fd, ready, strlen(ready), MSG_NOSIGNAL, (struct sockaddr *)&address,
	       offsetof(struct sockaddr_un, sun_path) + length);
	g_unsetenv("NOTIFY_SOCKET");
}
