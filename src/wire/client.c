#include "wire/client.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/file.h"
#include "base/text.h"
#include "wire/endpoint.h"
#include "wire/launch.h"

#define FIRST_PAUSE (2 * MILLISECOND)
#define LONGEST_PAUSE (100 * MILLISECOND)
#define QUIET_ABSENCE (1 * SECOND) /* a shorter one is not worth a message */
#define LONGEST_SILENCE (60 * SECOND)

enum { MAX_UNANSWERED = 100, BACKLOG_SECONDS = 1 };

typedef enum { ANSWERED, FAILED, ABSENT, INTERRUPTED } Outcome;

/*
 * The daemon sets the job's variables, so it must be root's or the user's own. In a user namespace,
 * root looks like everyone else from outside; but there the user has named the socket.
 */
static bool check_owner(int fd, const char *path, const Call *call, GError **error)
{
	struct ucred peer = { .uid = -1 };

	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) });
	return peer.uid == 0 || peer.uid == geteuid() || call->rootless ||
	       fail(error, ERROR_DENIED, "the daemon at %s is %s", path,
		    geteuid() == 0 ? "not root's" : "neither root's nor yours");
}

/* A full backlog is a busy daemon, and the kernel wakes us as soon as that makes room. */
static bool join_backlog(int fd, const struct sockaddr_un *address)
{
	if (connect(fd, (const struct sockaddr *)address, sizeof(*address)) == 0)
		return true;
	if (errno != EAGAIN)
		return false;
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){ .tv_sec = BACKLOG_SECONDS },
		   sizeof(struct timeval));
	return fcntl(fd, F_SETFL, 0) == 0 &&
	       TEMP_FAILURE_RETRY(
		       connect(fd, (const struct sockaddr *)address, sizeof(*address))) == 0 &&
	       fcntl(fd, F_SETFL, O_NONBLOCK) == 0;
}

/* A connected socket, or -1. There is no error if nobody listens. */
static int connect_to(const char *path, const Call *call, GError **error)
{
	struct sockaddr_un address;

	if (!protocol_address(path, &address, error))
		return -1;
	autofd int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	/* If stderr is closed, what we say must not end up in the socket. */
	if (fd >= 0 && fd <= STDERR_FILENO) {
		autofd int low = fd;

		fd = fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	}
	if (fd >= 0 && join_backlog(fd, &address))
		return check_owner(fd, path, call, error) ? take_fd(&fd) : -1;
	if (errno != ENOENT && errno != ECONNREFUSED && errno != EAGAIN)
		fail_errno(error, "cannot connect to %s", path);
	return -1;
}

/* `ticking` may be NULL. */
static bool await_input(int fd, gint64 until, const Call *ticking)
{
	struct pollfd input = { fd, POLLIN, 0 };

	for (gint64 left; (left = until - g_get_monotonic_time()) > 0;) {
		if (poll(&input, 1,
			 (int)MIN(left / MILLISECOND + 1,
				  ticking ? SECOND / MILLISECOND : G_MAXINT)) > 0)
			return true;
		if (ticking)
			ticking->on_tick(ticking->data);
	}
	return false;
}

static Outcome receive(int fd, GString *input, gint64 until, const Call *ticking, json_t **reply,
		       GError **error)
{
	char chunk[16384];

	for (bool whole = memchr(input->str, '\n', input->len); !whole;) {
		if (!await_input(fd, until, ticking)) {
			fail(error, ERROR_FAILED, "the daemon does not answer; is it stopped?");
			return FAILED;
		}
		ssize_t size = read(fd, chunk, sizeof(chunk));

		if (size <= 0)
			return INTERRUPTED;
		g_string_append_len(input, chunk, size);
		whole = memchr(chunk, '\n', size);
	}
	return json_take_line(input, reply, error) ? ANSWERED : FAILED;
}

static void send_message(int fd, const Call *call)
{
	g_autoptr(GString) line = g_string_new(NULL);
	const gint64 left = MAX(call->wait_until - g_get_monotonic_time(), 0);

	if (call->wait_until && call->wait_until != FOREVER)
		json_object_set_new(call->message, "wait-ms",
				    json_integer((left + MILLISECOND - 1) / MILLISECOND));
	json_append_line(line, call->message);
	/* If the daemon has hung up, reading tells whether it said why. */
	send(fd, line->str, line->len, MSG_NOSIGNAL);
}

static Outcome converse(int fd, Call *call, json_t **result, GError **error)
{
	g_autoptr(GString) input = g_string_new(NULL);
	gint64 until = g_get_monotonic_time() + LONGEST_SILENCE + call->slowness;
	const Call *ticking = NULL;

	send_message(fd, call);
	for (;;) {
		g_autoptr(json_t) reply = NULL;
		Outcome outcome = receive(fd, input, until, ticking, &reply, error);

		if (outcome != ANSWERED)
			return outcome;
		if ((*result = json_incref(json_object_get(reply, "result"))))
			return ANSWERED;
		if (json_object_get(reply, "error")) {
			protocol_read_error(reply, error);
			return FAILED;
		}
		const char *reason = json_get_text(json_object_get(reply, "waiting"), "reason");

		call->unanswered = 0;
		ticking = call->on_tick ? call : NULL;
		if (reason && call->on_waiting && !call->on_waiting(reason, call->data, error))
			return FAILED;
		if (call->wait_until && call->wait_until != FOREVER)
			until = MAX(until, call->wait_until + LONGEST_SILENCE);
		else
			until = FOREVER;
	}
}

static Outcome attempt(const char *path, Call *call, json_t **result, GError **error)
{
	g_autoptr(GError) cause = NULL;
	autofd int fd = connect_to(path, call, &cause);

	if (fd >= 0)
		return converse(fd, call, result, error);
	if (!cause)
		return ABSENT;
	g_propagate_error(error, g_steal_pointer(&cause));
	return FAILED;
}

/* A stretch of time without a daemon. */
typedef struct {
	gint64 since, pause;
	bool announced;
} Absence;

static bool may_start(const char *path, const Call *call, GError **advice)
{
	return endpoint_may_start(path, advice) &&
	       (!call->socket || (g_str_equal(path, SYSTEM_SOCKET) && !call->rootless) ||
		fail(advice, ERROR_DENIED, "'gpuward status' starts it"));
}

/* Starts a daemon if that is ours to do. Otherwise pauses, and fails when it has been too long. */
static bool bridge(Absence *absence, const char *path, const Call *call, GError **error)
{
	g_autoptr(GError) advice = NULL;
	const gint64 now = g_get_monotonic_time();
	const bool ours = may_start(path, call, &advice);

	if (now >
	    MAX(absence->since + MAX(call->patience, CLIENT_PATIENCE), ours ? 0 : call->wait_until))
		return fail(error, ERROR_FAILED, "no daemon answers at %s; %s", path,
			    ours ? "see its log beside that" : advice->message);
	if (!ours && !absence->announced && now > absence->since + QUIET_ABSENCE) {
		say("waiting for the daemon at %s; %s", path, advice->message);
		absence->announced = true;
	}
	g_usleep(absence->pause);
	absence->pause = CLAMP(absence->pause * 2, FIRST_PAUSE, LONGEST_PAUSE);
	return !ours || launch_daemon(path, error);
}

static void warn_of_two_ledgers(const char *path)
{
	g_autofree char *private = endpoint_displaced(path);

	if (private)
		say("warning: root's daemon knows nothing of your own one's leases; "
		    "reach those with GPUWARD_SOCKET=%s",
		    private);
}

json_t *client_call(Call *call, GError **error)
{
	Absence absence = { .since = g_get_monotonic_time() };
	json_t *result = NULL;

	for (;;) {
		g_autofree char *path = g_strdup(call->socket) ?: endpoint_find(error);

		switch (path ? attempt(path, call, &result, error) : FAILED) {
		case ANSWERED:
			warn_of_two_ledgers(path);
			return result;
		case FAILED:
			return NULL;
		case INTERRUPTED:
			call->repeated = true;
			if (++call->unanswered == MAX_UNANSWERED) {
				fail(error, ERROR_FAILED, "the daemon at %s keeps hanging up",
				     path);
				return NULL;
			}
			g_usleep(FIRST_PAUSE);
			absence = (Absence){ .since = g_get_monotonic_time() };
			break;
		case ABSENT:
			if (!bridge(&absence, path, call, error))
				return NULL;
		}
	}
}

json_t *client_ask_if_running(json_t *message)
{
	g_autofree char *path = endpoint_find(NULL);
	json_t *result = NULL;

	if (path)
		attempt(path, &(Call){ .message = message }, &result, NULL);
	return result;
}
