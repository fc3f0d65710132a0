/* The operations by which a container gets its lease, and takes it up. */
#include "base/array.h"
#include "base/text.h"
#include "daemon/access.h"
#include "daemon/delivery.h"
#include "daemon/op.h"
#include "daemon/outfit.h"
#include "daemon/waiter.h"
#include "wire/protocol.h"

enum { MAX_ID = 256, MAX_HOME = 4096 };

/* What a runtime says of the container that it starts. Before there is one, the id is NULL. */
typedef struct {
	const char *id, *home;
	uid_t uid, root_uid;
	int nvidia_runtime;
} Start;

static Ticket *find_ticket(const Broker *broker, const Connection *connection, const char *secret,
			   const char *container, GError **error)
{
	g_autoptr(Ticket) ticket = ledger_ticket_by_secret(broker->ledger, secret, error);

	return ticket && ticket_admits(ticket, connection_uid(connection), container, error)
		       ? g_steal_pointer(&ticket)
		       : NULL;
}

/* With CDI, which runtime the container has was settled with the ticket. */
static void describe(const Broker *broker, const Ticket *ticket, const Start *start,
		     Container *container)
{
	if (!start->id)
		return;
	text_set(&container->id, start->id);
	container_set_runner(container, people_by_uid(broker->people, start->uid, false));
	container->root_uid = start->root_uid;
	container->vouched = true;
	if (!ticket->through_cdi)
		container->nvidia_runtime = start->nvidia_runtime;
}

static bool bind_ticket(const Broker *broker, Ticket *ticket, const Start *start, GError **error)
{
	const bool known = ticket->request->container->id;

	describe(broker, ticket, start, ticket->request->container);
	text_set(&ticket->home, start->home);
	return known || ticket->standing || !start->id ||
	       ledger_update_ticket(broker->ledger, ticket, error);
}

/* Whether a lease's cards could have another MPS server in the place of its own. */
static bool may_reseat(const Broker *broker, const Holding *holding, const Grant *grant)
{
	const Seat *seat = holding_lease(holding)->seat;

	array_foreach(const Gpu, gpu, grant->gpus)
		if ((seat->exclusive || sharing_has_one_server(&broker->policy->sharing, gpu)) &&
		    pool_holders(broker->pool, gpu)->len > 1)
			return false;
	return seat->home && holding_jobs(holding)->len == 0;
}

/*
 * A server is for one user, and which one an image runs as may show only now. Sets `*seat` if it
 * needs another.
 */
static bool find_seat(const Broker *broker, const Holding *holding, const Ticket *ticket, uid_t uid,
		      Seat **seat, GError **error)
{
	const Lease *lease = holding_lease(holding);
	const Seat *old = lease->seat;

	if (!old || old->uid == MPS_EVERYONE || old->uid == uid)
		return true;
	g_autoptr(Grant) grant = grant_new(lease, broker->pool->inventory, true);

	if (!grant_is_whole(lease, broker->pool->inventory, error))
		return false;
	if (ticket->through_cdi || !may_reseat(broker, holding, grant))
		return fail(
			error, ERROR_DENIED,
			"to the host the container is uid %u, and its MPS server is for uid %u; name its user by number, with the engine's --user or an application's 'user'",
			uid, old->uid);
	*seat = seat_new_own(uid, lease->request->user->name, grant->gpus, old->exclusive,
			     old->namespaces);
	return true;
}

/* Takes the seat, which is NULL if it keeps its own. */
static void settle_in(Broker *broker, Lease *lease, const Ticket *ticket, const Start *start,
		      Seat *seat)
{
	const bool served = lease->request->container->vouched;

	if (seat) {
		supervisor_remove(broker->supervisor, lease);
		seat_free(lease->seat);
		lease->seat = seat;
		supervisor_place(broker->supervisor, lease);
	}
	describe(broker, ticket, start, lease->request->container);
	if (seat || !served)
		supervisor_add(broker->supervisor, lease, false);
}

/* The lease was granted ahead of the container's start. */
static bool take_up(Broker *broker, Connection *connection, Holding *holding, const Ticket *ticket,
		    const Start *start, GError **error)
{
	g_autoptr(Process) caller = process_of_peer(connection_fd(connection), error);

	Seat *seat = NULL;

	if (!caller || (start->id && !find_seat(broker, holding, ticket, start->uid, &seat, error)))
		return false;
	settle_in(broker, holding_lease(holding), ticket, start, seat);
	if (!holding_save(holding, error) || !holding_tie(holding, caller, false, error))
		return false;
	delivery_start(broker, holding, DELIVER_AGAIN, connection, NULL);
	return true;
}

static bool check_user(const Broker *broker, const Connection *connection, uid_t uid,
		       GError **error)
{
	return op_may_act_as(broker, connection, uid) ||
	       fail(error, ERROR_DENIED, "no container of yours can run as the host's uid %u", uid);
}

static bool check_start(const Broker *broker, const Connection *connection, const Start *start,
			GError **error)
{
	if (start->id && (!check_user(broker, connection, start->uid, error) ||
			  !check_user(broker, connection, start->root_uid, error)))
		return false;
	if (start->id && (!*start->id || strlen(start->id) > MAX_ID || strchr(start->id, '/')))
		return fail(error, ERROR_INVALID,
			    "'container' must have 1 to %d bytes, and no slash", MAX_ID);
	return !start->home || (*start->home == '/' && strlen(start->home) < MAX_HOME) ||
	       fail(error, ERROR_INVALID, "'home' must be an absolute path of under %d bytes",
		    MAX_HOME);
}

/* For a new lease. The engine has read the spec already, so that must have stood by for this. */
static bool check_spec(const Ticket *ticket, const Start *start, GError **error)
{
	const Request *request = ticket->request;

	return !ticket->through_cdi || !start->id ||
	       (!request->shared && request->container->only->len > 0) ||
	       fail(error, ERROR_IMPOSSIBLE,
		    "through CDI, %s cannot be started again; make a new one, best with " RUNTIME_PROGRAM,
		    request->shared ? "a container with a share" : "a container that never ran");
}

bool op_redeem(Broker *broker, Connection *connection, GError **error)
{
	json_t *wait_ms = NULL, *home = NULL, *uid = NULL, *root_uid = NULL;
	const char *token = NULL, *secret = NULL;
	g_autoptr(Ticket) ticket = NULL;
	gint64 wait = FOREVER;
	Start start = { 0 };

	if (!DECODE(connection, error, "s:s, s:s, s?o, s?s, s?o, s?o, s?o, s?b", "token", &token,
		    "secret", &secret, "wait-ms", &wait_ms, "container", &start.id, "home", &home,
		    "uid", &uid, "root-uid", &root_uid, "nvidia-runtime", &start.nvidia_runtime))
		return false;
	start.home = json_string_value(home);
	if (!op_read_duration(wait_ms, "wait-ms", &wait, error) ||
	    !op_read_uid(uid, "uid", &start.uid, error) ||
	    !op_read_uid(root_uid, "root-uid", &start.root_uid, error) ||
	    !(ticket = find_ticket(broker, connection, secret, start.id, error)) ||
	    !check_start(broker, connection, &start, error) ||
	    !op_set_token(ticket->request, token, error) ||
	    !bind_ticket(broker, ticket, &start, error))
		return false;
	Holding *holding = holding_of_ticket(broker, ticket, start.id);

	if (holding)
		return take_up(broker, connection, holding, ticket, &start, error);
	if (!check_spec(ticket, &start, error))
		return false;
	ticket_prepare_request(ticket);
	text_set(&ticket->request->container->id, start.id);
	op_renew_request(broker, connection, ticket->request);
	waiter_submit(broker, connection, g_steal_pointer(&ticket->request),
		      start.id ? ticket->wait : wait);
	return true;
}

/* The daemon will signal it, and must do so only to whom the caller could. */
static Caller *find_first(const Broker *broker, const Connection *connection, int pid,
			  GError **error)
{
	g_autoptr(Process) engine = process_of_peer(connection_fd(connection), error);
	g_autoptr(Caller) first = engine ? caller_of_pid(broker, pid) : NULL;

	if (first && process_shares_our_pids(engine) &&
	    process_belongs_to(first->process, connection_uid(connection)))
		return g_steal_pointer(&first);
	if (engine)
		fail(error, ERROR_DENIED,
		     "process %d is none of yours, or the engine is outside the daemon's PID namespace",
		     pid);
	return NULL;
}

static bool bind_container(Broker *broker, Connection *connection, GError **error)
{
	const char *secret = NULL, *id = NULL;
	g_autoptr(Ticket) ticket = NULL;
	g_autoptr(Caller) first = NULL;
	int pid = 0;

	if (!DECODE(connection, error, "s:s, s:s, s:i", "secret", &secret, "container", &id, "pid",
		    &pid) ||
	    !(ticket = find_ticket(broker, connection, secret, id, error)) ||
	    !(first = find_first(broker, connection, pid, error)))
		return false;
	Holding *holding = holding_of_ticket(broker, ticket, id);

	if (!holding || !holding_lease(holding)->request->container->id)
		return fail(error, ERROR_ENDED,
			    "the container's lease ended before it could start");
	const Holding *around = holding_around(broker, first);

	if (around && around != holding)
		return fail(
			error, ERROR_IMPOSSIBLE,
			"this is already inside lease " LEASE_ID
			", whose filter would keep the container from its own GPUs; start it from outside",
			holding_lease(around)->id);
	if (!holding_bind(holding, first, connection_uid(connection), error) ||
	    !outfit_stand_by(broker, ticket, holding_lease(holding), error))
		return false;
	delivery_start(broker, holding, DELIVER_NOTHING, connection, NULL);
	return true;
}

/* crun shows nobody what a hook has said. */
bool op_bind(Broker *broker, Connection *connection, GError **error)
{
	if (bind_container(broker, connection, error))
		return true;
	say("a container's start is refused: %s", (*error)->message);
	return false;
}

bool op_enter(Broker *broker, Connection *connection, GError **error)
{
	const char *id = NULL;
	json_t *uid_value = NULL;
	uid_t uid = NO_ACCOUNT;
	Holding *holding = NULL;
	int confine = false;

	if (!DECODE(connection, error, "s:s, s?o, s?b", "lease", &id, "uid", &uid_value, "confine",
		    &confine) ||
	    !op_read_uid(uid_value, "uid", &uid, error) ||
	    (uid != NO_ACCOUNT && !check_user(broker, connection, uid, error)) ||
	    !(holding = op_find_own(broker, connection, id, error)))
		return false;
	const Lease *lease = holding_lease(holding);

	if (!lease->request->container)
		return fail(error, ERROR_INVALID, "lease %s is no container's", id);
	g_autoptr(Caller) caller = caller_new(broker, connection, error);
	g_autoptr(Grant) grant =
		caller ? holding_grant(holding, confine ? caller : NULL, error) : NULL;

	if (!grant || !access_grant_to(broker, lease, grant, uid, error))
		return false;
	delivery_start(broker, holding, DELIVER_NOTHING, connection, NULL);
	return true;
}
