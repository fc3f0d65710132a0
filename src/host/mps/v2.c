/*
 * The MPS that every driver has. Its server has one ceiling for all clients, which we keep at the
 * largest share's. Commands name a GPU by its place in the daemon's CUDA_VISIBLE_DEVICES.
 */
#include <signal.h>

#include "base/array.h"
#include "base/text.h"
#include "host/mps/dialect.h"
#include "host/process.h"

#define PAUSE (20 * MILLISECOND)
#define TO_APPEAR (2 * SECOND)

static char *ask(const Seat *seat, const char *command, GError **error)
{
	return mps_run(seat, (const char *[]){ NULL }, command, NULL, error);
}

static G_GNUC_PRINTF(3, 4) char *ask_that(const Seat *seat, GError **error, const char *format, ...)
{
	g_autofree char *command = FORMAT_ARGUMENTS(format);

	return ask(seat, command, error);
}

/* There is one at a time. 0 if there is none, and -1 if the daemon does not answer. */
static pid_t find_server(const Seat *seat, GError **error)
{
	g_autofree char *list = ask(seat, "get_server_list", error);

	return list ? mps_read_pid(list) : -1;
}

/* A driver that lacks the command is in none of these. */
static bool is_in(const Seat *seat, pid_t server, const char *state)
{
	g_autofree char *answer = ask_that(seat, NULL, "get_server_status %d", server);

	return answer && strcasestr(answer, state);
}

static bool check_server(const Seat *seat, pid_t server, GError **error)
{
	g_autoptr(Process) process = server > 0 ? process_open(server, NULL) : NULL;
	g_autofree char *clients =
		process ? ask_that(seat, NULL, "get_client_list %d", server) : NULL;

	if (!clients || !g_ascii_isdigit(*clients))
		return true;
	if (is_in(seat, server, "FAULT"))
		return fail(error, ERROR_FAILED,
			    "the MPS server in %s is in a fault until its clients have ended",
			    seat->pipe_directory);
	return process_uid(process) == (seat->uid == MPS_EVERYONE ? 0 : seat->uid) ||
	       fail(error, ERROR_FAILED,
		    "the MPS daemon in %s serves user %u just now, and would keep others waiting",
		    seat->pipe_directory, process_uid(process));
}

bool mps_v2_check_server(const Seat *seat, GError **error)
{
	return check_server(seat, find_server(seat, NULL), error);
}

static pid_t start_server(const Plan *plan, GError **error)
{
	const Seat *seat = plan->seat;
	g_autofree char *reply = ask_that(seat, error, "start_server -uid %u", plan->uid);

	for (gint64 until = g_get_monotonic_time() + TO_APPEAR; reply; g_usleep(PAUSE)) {
		const pid_t server = find_server(seat, error);

		if (server < 0 || (server && !is_in(seat, server, "INITIALIZING") &&
				   find_server(seat, NULL) == server))
			return server;
		if (!server && g_get_monotonic_time() > until) {
			mps_fail_for_server(seat, error);
			break;
		}
	}
	return -1;
}

/* After a fault it turns everyone away until its last client has gone, and those can linger. */
static void end_server(const Seat *seat, pid_t server)
{
	g_autoptr(Process) process = process_open(server, NULL);

	if (process && find_server(seat, NULL) == server)
		process_signal(process, SIGKILL);
	while (find_server(seat, NULL) == server)
		g_usleep(PAUSE);
}

static gint64 most_memory(const Plan *plan, const GpuRef *gpu)
{
	gint64 most = 0;

	array_foreach(const Lease, lease, plan->leases)
		for (unsigned i = 0; i < lease->gpus->len; i++)
			if (g_str_equal(((GpuRef *)lease->gpus->pdata[i])->id, gpu->id))
				most = MAX(most, lease->shares[i].memory);
	return most;
}

/* With no server, those of any that the daemon starts by itself. */
static bool set_ceilings(const Plan *plan, pid_t server, GError **error)
{
	const char *kind = server ? "" : "default_";
	g_autofree char *whose = server ? g_strdup_printf(" %d", server) : g_strdup("");
	g_autofree char *get = g_strdup_printf("get_%sactive_thread_percentage%s", kind, whose);
	g_autofree char *set = g_strdup_printf("s%s ", get + 1);
	unsigned percent = 0;

	array_foreach(const Lease, lease, plan->leases)
		percent = MAX(percent, lease->compute ?: 100);
	for (unsigned ordinal = 0; ordinal < plan->gpus->len; ordinal++) {
		const gint64 memory = most_memory(plan, plan->gpus->pdata[ordinal]);
		g_autofree char *get_limit =
			g_strdup_printf("get_%sdevice_pinned_mem_limit%s %u", kind, whose, ordinal);
		g_autofree char *set_limit = g_strdup_printf("s%s ", get_limit + 1);

		if (memory != MEMORY_ANY &&
		    !mps_put_memory(plan->seat, ask, get_limit, set_limit, memory, error))
			return false;
	}
	return mps_put_percent(plan->seat, ask, get, set, percent, error);
}

/* The server is started at once: that proves the driver, and takes a card that admits only one. */
static bool serve(const Plan *plan, MpsRepairs *repairs, GError **error)
{
	pid_t server = set_ceilings(plan, 0, error) ? find_server(plan->seat, error) : -1;

	if (server > 0 && is_in(plan->seat, server, "FAULT")) {
		end_server(plan->seat, server);
		repairs->recovered = true;
		server = 0;
	}
	/* Root passes the home's ACL, and its client takes the place of an idle server. */
	if (server > 0 && plan->seat->uid != MPS_EVERYONE &&
	    !check_server(plan->seat, server, error))
		return false;
	server = server ?: start_server(plan, error);
	return server > 0 && set_ceilings(plan, server, error);
}

static bool terminate(const Seat *seat, MpsChoice is_chosen, const void *data, GError **error)
{
	const pid_t server = find_server(seat, error);
	g_autofree char *list =
		server > 0 ? ask_that(seat, error, "get_client_list %d", server) : NULL;
	g_auto(GStrv) clients = g_strsplit(list ?: "", "\n", -1);
	bool all = list || server == 0;

	for (char **line = clients; *line; line++) {
		const pid_t client = mps_read_pid(*line);

		if (!client || !is_chosen(client, data))
			continue;
		g_autofree char *reply =
			ask_that(seat, NULL, "terminate_client %d %d", server, client);

		/* It may have ended meanwhile. */
		if (all && !text_same(reply, "0") && is_chosen(client, data))
			all = fail(error, ERROR_FAILED,
				   "terminate_client answered '%s' for process %d", reply ?: "",
				   client);
	}
	return all;
}

static bool quit(const Seat *seat, GError **error)
{
	g_autofree char *reply = ask(seat, "quit -t 1", error);

	return reply;
}

const Dialect mps_v2 = { NULL, serve, terminate, quit };
