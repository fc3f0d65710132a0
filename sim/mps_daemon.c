#include "mps_daemon.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "driver.h"

#define SERVER_MEMORY (66 * MEBIBYTE)

enum { GLANCE_MS = 100 };

void daemon_log(const char *format, ...)
{
	g_autofree char *text = FORMAT_ARGUMENTS(format);
	g_autofree char *line = g_strdup_printf("[Control %d] %s\n", getpid(), text);
	g_autofree char *own = g_build_filename(
		g_getenv("CUDA_MPS_LOG_DIRECTORY") ?: "/nonexistent", "control.log", NULL);
	g_autofree char *all = driver_path(DRIVER_DIRECTORY "/mps.log");
	const char *const paths[] = { own, all };

	for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
		autofd int fd = open(paths[i], O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);

		fd_write_all(fd, line, strlen(line));
	}
}

char *daemon_format_size(gint64 bytes)
{
	const bool large = bytes >= 1024 * MEBIBYTE;

	return bytes == UNKNOWN ? NULL
				: g_strdup_printf("%d%c", (int)(bytes >> (large ? 30 : 20)),
						  large ? 'G' : 'M');
}

static bool take_card(const char *id)
{
	array_foreach(const SpecDevice, device, driver_spec()->devices) {
		if (!text_same(device->id, id))
			continue;
		g_autoptr(GArray) uses = driver_uses(device->pci);
		g_autofree char *node = driver_path("dev/nvidia%d", (int)device->minor);

		return access(node, R_OK | W_OK) == 0 &&
		       (!driver_is_exclusive(device) || uses->len == 0) &&
		       driver_add_use(device->pci,
				      (Use){ getpid(), SERVER_MEMORY, false, UNKNOWN });
	}
	return false;
}

/* It closes `ready` to say that it has started, and writes to it to say that it has not. */
static G_NORETURN void be_server(const Daemon *daemon, uid_t uid, int ready)
{
	bool well = setuid(uid) == 0 && access(mps_pipe_directory(), X_OK) == 0 && driver_spec() &&
		    g_str_equal(driver_spec()->nvml, "works");

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	prctl(PR_SET_NAME, "nvidia-cuda-mps");
	for (char **id = daemon->devices; well && *id; id++)
		well = take_card(*id);
	if (!well)
		_exit(fd_write_all(ready, "!", 1));
	close_other_fds(STDERR_FILENO);
	for (;;)
		pause();
}

void daemon_start_server(Daemon *daemon, uid_t uid)
{
	int ends[2];
	char failure = 0;

	if (daemon->server || pipe(ends) < 0)
		return;
	daemon->server = fork();
	if (daemon->server == 0)
		be_server(daemon, uid, ends[1]);
	close(ends[1]);
	daemon_log("Starting new server %d for user %u", daemon->server, uid);
	daemon->server_uid = uid;
	json_decref(daemon->limits.memory);
	daemon->limits = (Limits){ daemon->defaults.percent, json_copy(daemon->defaults.memory) };
	if (read(ends[0], &failure, 1) != 0)
		daemon_stop_server(daemon);
	close(ends[0]);
}

GPtrArray *daemon_clients(const Daemon *daemon)
{
	GPtrArray *clients = g_ptr_array_new();

	array_foreach(Peer, peer, daemon->peers)
		if (peer->state >= CONNECTED)
			g_ptr_array_add(clients, peer);
	return clients;
}

static void send_error(const Peer *peer, int code)
{
	mps_send(peer->fd, json_pack("{s:i}", "error", code));
}

static void bury_server(Daemon *daemon, int status)
{
	g_autoptr(GPtrArray) clients = daemon_clients(daemon);

	daemon_log("Server %d exited with status %d", daemon->server, WEXITSTATUS(status));
	array_foreach(Peer, client, clients) {
		send_error(client, CUDA_MPS_RPC_FAILURE);
		*client = (Peer){ client->fd, client->who };
	}
	daemon->server = 0;
	daemon->fault = false;
}

void daemon_stop_server(Daemon *daemon)
{
	int status = 0;

	if (daemon->server <= 0)
		return;
	kill(daemon->server, SIGKILL);
	waitpid(daemon->server, &status, 0);
	bury_server(daemon, status);
}

int daemon_terminate(const Daemon *daemon, gint64 pid)
{
	array_foreach(Peer, peer, daemon->peers) {
		if (peer->state >= CONNECTED && peer->who.pid == pid) {
			peer->state = TERMINATED;
			send_error(peer, CUDA_MPS_TERMINATED);
			return 0;
		}
	}
	return CUDA_INVALID_CONTEXT;
}

void daemon_drop_namespace(Daemon *daemon, Namespace *space)
{
	array_foreach(Peer, peer, daemon->peers)
		if (peer->space == space)
			peer->space = NULL;
	g_ptr_array_remove(daemon->namespaces, space);
	close(space->listener);
	json_decref(space->limits.memory);
	g_free(space->name);
	g_free(space);
}

static void raise_fault(Daemon *daemon)
{
	g_autoptr(GPtrArray) clients = daemon_clients(daemon);

	daemon_log("Server %d is in a fault", daemon->server);
	daemon->fault = true;
	array_foreach(const Peer, client, clients)
		send_error(client, CUDA_ILLEGAL_ADDRESS);
}

static void welcome(const Daemon *daemon, Peer *peer)
{
	const Limits *limits = peer->space ? &peer->space->limits : &daemon->limits;
	json_t *devices = json_object();

	for (unsigned ordinal = 0; daemon->devices[ordinal]; ordinal++) {
		g_autofree char *number = g_strdup_printf("%u", ordinal);
		const char *id = daemon->devices[ordinal];

		json_object_set(devices, id, json_object_get(limits->memory, id) ?: json_object_get(limits->memory, number) ?: json_object_get(limits->memory, "") ?: json_null());
	}
	peer->state = CONNECTED;
	mps_send(peer->fd, json_pack("{s:o, s:I}", "devices", devices, "percent",
				     (json_int_t)limits->percent));
}

/* A second user's client stays in the queue, and hears nothing, until the first user's have gone.
 */
static void admit(Daemon *daemon, Peer *peer)
{
	const uid_t uid = daemon->multi_user ? 0 : peer->who.uid;
	g_autoptr(GPtrArray) clients = daemon_clients(daemon);

	if (daemon->server && daemon->server_uid != uid) {
		if (clients->len > 0)
			return;
		daemon_stop_server(daemon);
	}
	daemon->fault &= clients->len > 0;
	daemon_start_server(daemon, uid);
	peer->state = CALLING;
	if (!daemon->server || daemon->fault)
		send_error(peer, daemon->fault ? CUDA_MPS_NOT_READY : CUDA_MPS_CONNECTION_FAILED);
	else
		welcome(daemon, peer);
}

static void obey(Daemon *daemon, const Peer *peer, const char *command)
{
	g_auto(GStrv) words = g_strsplit(command, " ", -1);
	g_autoptr(GString) reply = g_string_new(NULL);

	daemon_log("Cmd:%s", command);
	if (*words)
		(daemon->v3 ? mps_v3_obey : mps_v2_obey)(daemon, peer, words, reply);
	mps_send(peer->fd, json_pack("{s:o}", "reply", json_text(reply->str)));
}

/* A busy client that dies takes the others with it, which on hardware is only a risk. */
static void hear(Daemon *daemon, Peer *peer)
{
	g_autoptr(json_t) message = mps_receive(peer->fd);

	if (json_get_text(message, "command")) {
		obey(daemon, peer, json_get_text(message, "command"));
	} else if (json_get_flag(message, "hello")) {
		daemon_log("Client %d is pending", peer->who.pid);
		peer->state = QUEUED;
		peer->busy = json_get_flag(message, "busy");
	} else if (message) {
		raise_fault(daemon);
	} else {
		g_ptr_array_remove(daemon->peers, peer);
		if (peer->state == CONNECTED && peer->busy && !daemon->fault)
			raise_fault(daemon);
		close(peer->fd);
		g_free(peer);
	}
}

static bool is_readable(int fd)
{
	return poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, 0) > 0;
}

static void accept_from(Daemon *daemon, int listener, Namespace *space)
{
	Peer peer = { is_readable(listener) ? accept4(listener, NULL, NULL, SOCK_CLOEXEC) : -1,
		      .space = space };

	if (getsockopt(peer.fd, SOL_SOCKET, SO_PEERCRED, &peer.who,
		       &(socklen_t){ sizeof(peer.who) }) == 0)
		g_ptr_array_add(daemon->peers, g_memdup2(&peer, sizeof(peer)));
}

static void await_news(const Daemon *daemon)
{
	g_autoptr(GArray) fds = g_array_new(FALSE, FALSE, sizeof(struct pollfd));

	g_array_append_vals(fds, &(struct pollfd){ daemon->listener, POLLIN, 0 }, 1);
	array_foreach(const Namespace, space, daemon->namespaces)
		g_array_append_vals(fds, &(struct pollfd){ space->listener, POLLIN, 0 }, 1);
	array_foreach(const Peer, peer, daemon->peers)
		g_array_append_vals(fds, &(struct pollfd){ peer->fd, POLLIN, 0 }, 1);
	poll((struct pollfd *)fds->data, fds->len, GLANCE_MS);
}

void daemon_serve(Daemon *daemon)
{
	g_autofree char *socket = g_build_filename(mps_pipe_directory(), "control", NULL);
	int status = 0;

	while (!daemon->quitting && access(socket, F_OK) == 0) {
		await_news(daemon);
		if (daemon->server && waitpid(daemon->server, &status, WNOHANG) > 0)
			bury_server(daemon, status);
		for (unsigned i = daemon->peers->len; i-- > 0;)
			if (is_readable(((Peer *)daemon->peers->pdata[i])->fd))
				hear(daemon, daemon->peers->pdata[i]);
		array_foreach(Peer, peer, daemon->peers)
			if (peer->state == QUEUED)
				admit(daemon, peer);
		accept_from(daemon, daemon->listener, NULL);
		array_foreach(Namespace, space, daemon->namespaces)
			accept_from(daemon, space->listener, space);
	}
	daemon_stop_server(daemon);
	daemon_log("Exit with status 0");
}
