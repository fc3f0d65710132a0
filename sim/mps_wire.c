#include "mps_wire.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/file.h"
#include "base/units.h"

const char *mps_pipe_directory(void)
{
	return g_getenv("CUDA_MPS_PIPE_DIRECTORY") ?: "/tmp/nvidia-mps";
}

static int make_socket(const char *directory, struct sockaddr_un *address)
{
	*address = (struct sockaddr_un){ AF_UNIX };
	const size_t length =
		g_snprintf(address->sun_path, sizeof(address->sun_path), "%s/control", directory);

	return length < sizeof(address->sun_path)
		       ? socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0)
		       : -1;
}

int mps_connect(const char *directory)
{
	struct sockaddr_un address;
	autofd int fd = make_socket(directory, &address);

	return fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0
		       ? take_fd(&fd)
		       : -1;
}

int mps_listen(const char *directory)
{
	struct sockaddr_un address;
	autofd int fd = make_socket(directory, &address);

	g_mkdir_with_parents(directory, 0755);
	unlink(address.sun_path);
	return fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof(address)) == 0 &&
			       chmod(address.sun_path, 0666) == 0 && listen(fd, SOMAXCONN) == 0
		       ? take_fd(&fd)
		       : -1;
}

void mps_send(int fd, json_t *message)
{
	g_autoptr(json_t) taken = message;
	g_autofree char *text = json_dumps(taken, JSON_COMPACT);

	send(fd, text, strlen(text), MSG_NOSIGNAL);
}

json_t *mps_receive(int fd)
{
	char packet[1 << 16];
	const ssize_t size = recv(fd, packet, sizeof(packet), 0);

	return size > 0 ? json_loadb(packet, size, 0, NULL) : NULL;
}

gint64 mps_parse_size(const char *text)
{
	char *unit = NULL;
	const gint64 number = g_ascii_strtoll(text, &unit, 10);

	if (unit == text || !g_strv_contains((const char *[]){ "G", "M", "GB", "MB", NULL }, unit))
		return UNKNOWN;
	return number * MEBIBYTE * (*unit == 'G' ? 1024 : 1);
}
