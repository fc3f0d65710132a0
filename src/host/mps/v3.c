/*
 * MPS v3, from driver 615: each lease has a namespace, whose limits its processes cannot raise.
 * This follows NVIDIA's manual, and has not been seen on hardware.
 */
#include "base/array.h"
#include "base/text.h"
#include "host/mps/dialect.h"

#define SERVER " " MPS_SERVER_NAME
#define IN_SERVER " --server=" MPS_SERVER_NAME
#define AS_CSV " --format=csv,noheader"

static char *ask(const Seat *seat, const char *command, GError **error)
{
	g_auto(GStrv) words = g_strsplit(command, " ", -1);

	return mps_run(seat, (const char **)words, NULL, NULL, error);
}

static G_GNUC_PRINTF(3, 4) bool order(const Seat *seat, GError **error, const char *format, ...)
{
	g_autofree char *command = FORMAT_ARGUMENTS(format);
	g_autofree char *reply = ask(seat, command, error);

	return reply;
}

/* The first word of each row, which may be empty. */
static char **list(const Seat *seat, const char *command, GError **error)
{
	g_autofree char *table = ask(seat, command, error);
	char **rows = table ? g_strsplit(table, "\n", -1) : NULL;

	for (char **row = rows; row && *row; row++)
		(*row)[strcspn(g_strchug(*row), ", \t\r\f")] = '\0';
	return rows;
}

static bool has_server(const Seat *seat)
{
	g_auto(GStrv) servers = list(seat, "server list" AS_CSV, NULL);

	return servers && g_strv_contains((const char **)servers, MPS_SERVER_NAME);
}

/* A server that cannot have its GPUs is accepted, and then vanishes. */
static bool ensure_server(const Plan *plan, MpsRepairs *repairs, GError **error)
{
	const Seat *seat = plan->seat;
	g_autofree char *status = ask(seat, "server get" SERVER " status", NULL);

	repairs->recovered = status && strcasestr(status, "fault");
	if (repairs->recovered && !order(seat, error, "server delete" SERVER " --force"))
		return false;
	if (!has_server(seat) &&
	    !order(seat, error, "server create" SERVER " --uid=%u --allowed-devices=%s", plan->uid,
		   plan->devices))
		return false;
	return has_server(seat) || mps_fail_for_server(seat, error);
}

/* A namespace inherits no limit, and has one size for all its GPUs. */
static bool ensure_namespace(const Seat *seat, const Lease *lease, char **known, GError **error)
{
	g_autofree char *name = seat_namespace(lease->id);
	g_autofree char *get_percent =
		g_strdup_printf("namespace get %s" SERVER " active-thread-percentage", name);
	g_autofree char *set_percent =
		g_strdup_printf("namespace set %s" IN_SERVER " --active-thread-percentage=", name);
	g_autofree char *get_memory =
		g_strdup_printf("namespace get %s" SERVER " pinned-memory-limit", name);
	g_autofree char *set_memory =
		g_strdup_printf("namespace set %s" IN_SERVER " --pinned-memory-limit=", name);
	gint64 memory = 0;

	for (unsigned i = 0; i < lease->gpus->len; i++)
		memory = MAX(memory, lease->shares[i].memory);
	return (g_strv_contains((const char **)known, name) ||
		order(seat, error, "namespace create %s" IN_SERVER, name)) &&
	       mps_put_percent(seat, ask, get_percent, set_percent, lease->compute ?: 100, error) &&
	       (memory == MEMORY_ANY ||
		mps_put_memory(seat, ask, get_memory, set_memory, memory, error));
}

static bool is_needed(const Plan *plan, const char *space)
{
	array_foreach(const Lease, lease, plan->leases) {
		g_autofree char *name = seat_namespace(lease->id);

		if (g_str_equal(name, space))
			return true;
	}
	return g_str_equal(space, "default");
}

static bool serve(const Plan *plan, MpsRepairs *repairs, GError **error)
{
	const Seat *seat = plan->seat;
	g_auto(GStrv) known = ensure_server(plan, repairs, error)
				      ? list(seat, "namespace list" IN_SERVER AS_CSV, error)
				      : NULL;

	if (!known)
		return false;
	for (char **name = known; *name; name++)
		if (**name && !is_needed(plan, *name))
			order(seat, NULL, "namespace delete %s" IN_SERVER " --force", *name);
	array_foreach(const Lease, lease, plan->leases)
		if (!ensure_namespace(seat, lease, known, error))
			return false;
	return true;
}

static bool terminate(const Seat *seat, MpsChoice is_chosen, const void *data, GError **error)
{
	g_auto(GStrv) clients = list(seat, "client list" IN_SERVER AS_CSV, error);
	bool all = clients;

	for (char **row = clients; row && *row; row++) {
		const pid_t client = mps_read_pid(*row);

		if (client && is_chosen(client, data))
			all &= order(seat, all ? error : NULL, "client terminate %d", client);
	}
	return all;
}

static bool quit(const Seat *seat, GError **error)
{
	return order(seat, error, "--quit");
}

const Dialect mps_v3 = { "3", serve, terminate, quit };
