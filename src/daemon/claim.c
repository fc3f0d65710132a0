#include "daemon/claim.h"

#include <errno.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/units.h"
#include "wire/endpoint.h"
#include "wire/protocol.h"

/* A daemon that has just been killed, or is on its way out, holds its locks a moment longer. */
#define LOCK_PATIENCE (2 * SECOND)
#define LOCK_PAUSE (2 * MILLISECOND)

static int open_beside(const Claim *claim, const char *suffix, mode_t mode, GError **error)
{
	g_autofree char *path = g_strconcat(claim->socket_path, suffix, NULL);
	int fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, mode);

	if (fd < 0)
		fail_errno(error, "cannot open %s", path);
	return fd;
}

/* The process that listens on the socket, or 0. */
static pid_t find_listener(const struct sockaddr_un *address)
{
	autofd int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct ucred peer = { 0 };

	if (connect(fd, (const struct sockaddr *)address, sizeof(*address)) == 0)
		getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) });
	return peer.pid;
}

static bool is_marked(const Claim *claim)
{
	g_autofree char *mark = g_strconcat(claim->socket_path, MARK_SUFFIX, NULL);

	return access(mark, F_OK) == 0;
}

static bool lock_both(const Claim *claim, const struct sockaddr_un *address, bool on_demand,
		      GError **error)
{
	const gint64 until = g_get_monotonic_time() + LOCK_PATIENCE;

	for (;;) {
		const bool have_state = flock(claim->state_lock, LOCK_EX | LOCK_NB) == 0;

		if (have_state && flock(claim->socket_lock, LOCK_EX | LOCK_NB) == 0)
			return true;
		if (errno != EWOULDBLOCK)
			return fail_errno(error, "cannot lock %s", claim->state_dir);
		const pid_t other = find_listener(address);
		const bool late = g_get_monotonic_time() > until;

		if ((other && on_demand) || (late && (other || have_state)))
			return fail(error, ERROR_BUSY, "another daemon serves %s",
				    claim->socket_path);
		if (late)
			return fail(error, ERROR_FAILED, "another daemon uses the ledger in %s",
				    claim->state_dir);
		if (other && !have_state && !is_marked(claim))
			kill(other, SIGTERM);
		g_usleep(LOCK_PAUSE);
	}
}

static bool open_locks(Claim *claim, GError **error)
{
	g_autofree char *run_dir = g_path_get_dirname(claim->socket_path);
	g_autofree char *state_lock = g_build_filename(claim->state_dir, "lock", NULL);

	if (g_mkdir_with_parents(run_dir, 0755) < 0)
		return fail_errno(error, "cannot make %s", run_dir);
	if (g_mkdir_with_parents(claim->state_dir, 0700) < 0)
		return fail_errno(error, "cannot make %s", claim->state_dir);
	claim->state_lock = open(state_lock, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (claim->state_lock < 0)
		return fail_errno(error, "cannot open %s", state_lock);
	claim->socket_lock = open_beside(claim, LOCK_SUFFIX, 0600, error);
	return claim->socket_lock >= 0;
}

static bool start_listening(Claim *claim, const struct sockaddr_un *address, GError **error)
{
	struct stat facts;

	if (lstat(claim->socket_path, &facts) == 0 && !S_ISSOCK(facts.st_mode))
		return fail(error, ERROR_FAILED, "%s exists and is no socket", claim->socket_path);
	unlink(claim->socket_path);
	claim->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	/* Root's daemon serves everyone, and any other its own user. */
	const mode_t usual = umask(geteuid() == 0 ? 0111 : 0177);
	const int bound = bind(claim->listener, (const struct sockaddr *)address, sizeof(*address));

	umask(usual);
	return (bound == 0 && listen(claim->listener, SOMAXCONN) == 0) ||
	       fail_errno(error, "cannot listen on %s", claim->socket_path);
}

static bool leave_mark(const Claim *claim, GError **error)
{
	autofd int fd = open_beside(claim, MARK_SUFFIX, 0644, error);

	return fd >= 0;
}

Claim *claim_take(const char *socket_path, const char *state_dir, bool on_demand, GError **error)
{
	g_autoptr(Claim) claim = g_new(Claim, 1);
	struct sockaddr_un address;

	*claim = (Claim){ g_strdup(socket_path), g_strdup(state_dir), -1, -1, -1 };
	if (!protocol_address(socket_path, &address, error) || !open_locks(claim, error) ||
	    !lock_both(claim, &address, on_demand, error) ||
	    (!on_demand && !leave_mark(claim, error)) || !start_listening(claim, &address, error))
		return NULL;
	return g_steal_pointer(&claim);
}

void claim_give_up(const Claim *claim)
{
	unlink(claim->socket_path);
}

void claim_free(Claim *claim)
{
	close_fd(&claim->listener);
	close_fd(&claim->socket_lock);
	close_fd(&claim->state_lock);
	g_free(claim->socket_path);
	g_free(claim->state_dir);
	g_free(claim);
}
