/*
 * The replies of MPS's program, one part for each command, to both dialects. In a reply "$$" is a
 * process that exists, and a "!" at the start makes the program fail.
 */
#include <unistd.h>

#include "fuzz.h"
#include "host/mps/dialect.h"

enum { LEASE = 7, CHOSEN = 4242 };

static char **replies;

/* No reply may turn a command into two, or against a lease or a client that was to be left alone.
 */
static void check_command(char **argv, const char *input)
{
	g_autofree char *command = *input ? g_strdup(input) : g_strjoinv(" ", argv + 1);
	g_autofree char *space = seat_namespace(LEASE);
	g_auto(GStrv) words = g_strsplit(g_strchomp(command), " ", -1);
	const unsigned count = g_strv_length(words);

	g_assert_null(strchr(command, '\n'));
	if (g_str_has_prefix(command, "namespace delete")) {
		g_assert_cmpuint(count, ==, 5);
		g_assert_cmpstr(g_strstrip(words[2]), !=, space);
	}
	if (g_str_has_prefix(command, "terminate_client") ||
	    g_str_has_prefix(command, "client terminate"))
		g_assert_cmpint(g_ascii_strtoll(words[count - 1], NULL, 10), ==, CHOSEN);
}

static char *answer(char **argv, const char *input, int *status)
{
	check_command(argv, input);
	if (!*replies)
		return NULL;
	GString *reply = g_string_new(*replies++);
	g_autofree char *pid = g_strdup_printf("%d", getpid());

	*status = reply->str[0] == '!';
	g_string_replace(reply, "$$", pid, 0);
	return g_string_free(reply, FALSE);
}

static bool is_chosen(pid_t client, const void *data)
{
	return client == CHOSEN;
}

static void try_dialect(const Dialect *dialect, const Plan *plan, char **parts)
{
	g_autoptr(GError) error = NULL;
	MpsRepairs repairs = { 0 };

	replies = parts;
	check_outcome(dialect->serve(plan, &repairs, &error), &error);
	replies = parts;
	check_outcome(dialect->terminate(plan->seat, is_chosen, NULL, &error), &error);
}

void fuzz_mps(const char *text, size_t size)
{
	g_auto(GStrv) parts = g_strsplit(text, NEXT_PART, -1);
	g_autoptr(GError) error = NULL;
	g_autoptr(Inventory) inventory = some_gpus(1);
	g_autoptr(Lease) lease = lease_on(LEASE, "alice", inventory->gpus);
	g_autoptr(GPtrArray) leases = g_ptr_array_new();
	g_autoptr(Seat) seat = seat_new_own(1000, NULL, inventory->gpus, false, false);
	const Plan plan = { seat, leases, lease->gpus, "GPU-0", seat->uid };

	seat_settle(seat, "/nowhere");
	lease->shares = g_memdup2(&(Share){ .memory = 2048 * MEBIBYTE }, sizeof(Share));
	lease->compute = 25;
	g_ptr_array_add(leases, lease);
	seam_set_program(answer);
	try_dialect(&mps_v2, &plan, parts);
	try_dialect(&mps_v3, &plan, parts);
	replies = parts;
	check_outcome(mps_v2_check_server(seat, &error), &error);

	/* As the control daemon's log. */
	seam_set_files(text, size);
	check_outcome(mps_fail_for_server(seat, &error), &error);
}
