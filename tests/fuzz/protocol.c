/* The daemon's socket: a message through a real connection, and its request through the queue. */
#include <sys/socket.h>

#include "base/array.h"
#include "base/file.h"
#include "core/queue.h"
#include "core/rights.h"
#include "daemon/connection.h"
#include "fuzz.h"
#include "wire/protocol.h"

static const char POLICY[] = "gpu-labels:\n"
			     "- {label: all, all: true}\n"
			     "- {label: tesla, gpu-patterns: ['name == Tesla*']}\n"
			     "sharing: [{label: all}]\n";

/* What the daemon's side has told of a connection. */
typedef struct {
	gssize bytes;
	bool closed;
} Account;

static void check_round_trip(const Request *request)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(json_t) terms = request_to_json(request);
	g_autoptr(Request) again = request_from_json(terms, &error);

	g_assert_no_error(error);
	g_autoptr(json_t) reread = request_to_json(again);

	g_assert_true(json_equal(terms, reread));
}

static void check_gpus(const Request *request, const GPtrArray *gpus)
{
	g_assert_true(request->count == REQUEST_ALL ? gpus->len > 0 : gpus->len == request->count);
	array_foreach(const char, text, request->matches) {
		g_autoptr(Pattern) pattern = pattern_parse(text, NULL);

		array_foreach(const Gpu, gpu, gpus)
			g_assert_true(pattern_matches(pattern, gpu));
	}
}

static bool try_queue(Request *request, GError **error)
{
	g_autoptr(Policy) policy = policy_of(POLICY);
	g_autoptr(Pool) pool = pool_new();
	Inventory *inventory = unlike_gpus();

	policy_apply(policy, inventory);
	pool_set_inventory(pool, inventory);
	g_autoptr(Queue) queue = queue_new(pool, policy);
	g_autoptr(GPtrArray) gpus = NULL;

	request->asker = person_new(1000, "alice");
	request->user = person_copy(request->asker);
	request->token = g_strdup("token");
	if (!rights_assign_tenant(policy, request, error) || !queue_add(queue, request, error))
		return false;
	if (queue_next(queue, 0, &gpus))
		check_gpus(request, gpus);
	else
		g_free(queue_reason(queue, request, 0));
	queue_remove(queue, request);
	return true;
}

static void on_ready(Connection *connection, void *account)
{
	connection_take_turn(connection);
}

static void on_message(Connection *connection, void *account)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(Request) request = request_from_json(
		json_object_get(connection_message(connection), "request"), &error);

	if (request)
		check_round_trip(request);
	if (request && try_queue(request, &error))
		connection_answer(connection, request_show(request, 1001));
	else
		connection_refuse(connection, error);
}

static void on_close(Connection *connection, void *account)
{
	((Account *)account)->closed = true;
}

static bool on_growth(Connection *connection, gssize bytes, void *account, GError **error)
{
	((Account *)account)->bytes += bytes;
	return true;
}

/* Whatever is sent, the answer is one line that a client can read, and a result or an error. */
void fuzz_protocol(const char *text, size_t size)
{
	Account account = { 0 };
	const ConnectionEvents events = { on_ready, on_message, on_close, on_growth, &account };
	g_autoptr(GString) answer = g_string_new(NULL);
	g_autoptr(GError) error = NULL;
	g_autoptr(json_t) reply = NULL;
	char chunk[4096];
	int ends[2];

	g_assert_cmpint(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), ==, 0);
	autofd int client = ends[0];

	connection_take_turn(connection_new(ends[1], &events));
	g_assert_true(fd_write_all(client, text, size / 2));
	g_main_context_iteration(NULL, FALSE);
	send(client, text + size / 2, size - size / 2, MSG_NOSIGNAL);
	shutdown(client, SHUT_WR);
	for (ssize_t got; (got = read(client, chunk, sizeof(chunk))) > 0 || !account.closed;)
		if (got > 0)
			g_string_append_len(answer, chunk, got);
		else
			g_main_context_iteration(NULL, TRUE);
	g_assert_cmpint(account.bytes, ==, 0);
	g_assert_true(json_take_line(answer, &reply, NULL) && reply && answer->len == 0);
	g_assert_cmpuint(json_object_size(reply), ==, 1);
	check_outcome(json_object_get(reply, "result") || protocol_read_error(reply, &error),
		      &error);
}
