/* The operation by which an application's leases take the place of its last version's. */
#include "base/array.h"
#include "base/text.h"
#include "core/rights.h"
#include "core/succession.h"
#include "daemon/interlude.h"
#include "daemon/op.h"
#include "daemon/waiter.h"
#include "wire/protocol.h"

typedef struct {
	Broker *broker;
	Connection *connection;
	Process *caller;
} Exchange;

/* The leases of these tickets, which now last as long as the caller does. */
static GPtrArray *hold_old(const Exchange *exchange, json_t *ids, GError **error)
{
	g_autoptr(GPtrArray) leases = g_ptr_array_new();

	json_each(id, ids) {
		g_autoptr(Ticket) ticket = ledger_ticket(
			exchange->broker->ledger, text_to_number(json_string_value(id)), NULL);
		Holding *holding =
			ticket ? holding_of_ticket(exchange->broker, ticket, NULL) : NULL;

		if (!holding || g_ptr_array_find(leases, holding_lease(holding), NULL))
			continue;
		if (!ticket_admits(ticket, connection_uid(exchange->connection), NULL, error) ||
		    !holding_tie(holding, exchange->caller, true, error))
			return NULL;
		g_ptr_array_add(leases, holding_lease(holding));
	}
	return g_steal_pointer(&leases);
}

/* The requests of those of these tickets that have no lease yet. */
static GPtrArray *list_new(const Exchange *exchange, json_t *ids, GError **error)
{
	g_autoptr(GPtrArray) requests = array_new(request_free);
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	Broker *broker = exchange->broker;

	json_each(id, ids) {
		g_autoptr(Ticket) ticket =
			op_find_ticket(broker, exchange->connection, json_string_value(id), error);

		if (!ticket)
			return NULL;
		if (ticket->standing || holding_of_ticket(broker, ticket, NULL) ||
		    !g_hash_table_add(seen, GSIZE_TO_POINTER(ticket->id)))
			continue;
		ticket_prepare_request(ticket);
		op_renew_request(broker, exchange->connection, ticket->request);
		if (!rights_assign_tenant(broker->policy, ticket->request, error))
			return NULL;
		g_free(ticket->request->token);
		ticket->request->token = protocol_token();
		g_ptr_array_add(requests, g_steal_pointer(&ticket->request));
	}
	return g_steal_pointer(&requests);
}

static bool open_new(const Exchange *exchange, GPtrArray *leases, GError **error)
{
	while (leases->len > 0) {
		Lease *lease = g_ptr_array_steal_index(leases, 0);
		Holding *holding = holding_open(exchange->broker, lease, exchange->caller, error);

		if (!holding || !holding_tie(holding, exchange->caller, true, error))
			return false;
		broker_changed(exchange->broker);
	}
	return true;
}

bool op_exchange(Broker *broker, Connection *connection, GError **error)
{
	json_t *new_ids = NULL, *old_ids = NULL;
	int trial = false;

	if (!DECODE(connection, error, "s:o, s?o, s?b", "tickets", &new_ids, "instead-of", &old_ids,
		    "trial", &trial))
		return false;
	if (!json_is_array(new_ids) ||
	    MAX(json_array_size(new_ids), json_array_size(old_ids)) > TICKETS_PER_EXCHANGE)
		return fail(error, ERROR_INVALID, "an exchange takes lists of at most %d tickets",
			    TICKETS_PER_EXCHANGE);
	g_autoptr(Process) caller = process_of_peer(connection_fd(connection), error);
	const Exchange exchange = { broker, connection, caller };
	const Request *culprit = NULL;

	broker_catch_up(broker);
	waiters_serve(broker);

	g_autoptr(GPtrArray) requests = caller ? list_new(&exchange, new_ids, error) : NULL;
	g_autoptr(GPtrArray) old = requests ? hold_old(&exchange, old_ids, error) : NULL;
	g_autoptr(GPtrArray) leases =
		old ? succession_plan(broker->queue, old, interlude_gpus(broker, caller), requests,
				      now_read(), &culprit, error)
		    : NULL;

	if (caller) {
		interlude_end(broker, caller);
		broker_changed(broker);
	}
	if (culprit)
		return fail_within(error, "ticket " TICKET_ID, culprit->container->ticket);
	if (leases && !trial)
		interlude_begin(broker, caller, old);
	if (!leases ||
	    (!trial && (!op_end_leases(broker, old, error) || !open_new(&exchange, leases, error))))
		return false;
	connection_answer(connection, json_object());
	return true;
}
