#include "daemon/handlers.h"

#include "daemon/op.h"
#include "wire/protocol.h"

#define A_MOMENT (500 * MILLISECOND)

static const struct operation {
	const char *name;
	Operation *perform;
	gint64 patience; /* with a stale inventory, before it makes do; 0 if it needs none */
} operations[] = {
	{ "list", op_list, FOREVER },
	{ "status", op_status, A_MOMENT },
	{ "drain", op_drain, FOREVER },
	{ "resume", op_resume, FOREVER },
	{ "run", op_run, FOREVER },
	{ "acquire", op_acquire, FOREVER },
	{ "join", op_join, FOREVER },
	{ "labels", op_labels, FOREVER },
	{ "explain", op_explain, FOREVER },
	{ "reload", op_reload, 0 },
	{ "keep", op_keep, 0 },
	{ "release", op_release, 0 },
	{ "extend", op_extend, 0 },
	{ "adopt", op_adopt, FOREVER },
	{ "place", op_place, 0 },
	{ "ticket", op_ticket, FOREVER },
	{ "tickets", op_tickets, 0 },
	{ "revoke", op_revoke, 0 },
	{ "exchange", op_exchange, FOREVER },
	{ "redeem", op_redeem, FOREVER },
	{ "bind", op_bind, FOREVER },
	{ "enter", op_enter, FOREVER },
	{ "readings", op_readings, A_MOMENT },
	{ "offers", op_offers, FOREVER },
	{ "reserve", op_reserve, FOREVER },
	{ "name", op_name, 0 },
	{ "vacate", op_vacate, 0 },
	{ "launch", op_launch, FOREVER },
	{ "limits", op_limits, FOREVER },
	{ "prolog", op_prolog, FOREVER },
	{ "epilog", op_epilog, 0 },
	{ "task", op_task, FOREVER },
	{ "usage", op_usage, 0 },
};

static const struct operation *find_operation(const Connection *connection, GError **error)
{
	const json_t *message = connection_message(connection);
	const char *name = json_get_text(message, "op");

	if (json_get_number(message, "version") != PROTOCOL_VERSION) {
		fail(error, ERROR_VERSION, "this daemon speaks version %d of the protocol",
		     PROTOCOL_VERSION);
		return NULL;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(operations); i++)
		if (g_strcmp0(operations[i].name, name) == 0)
			return &operations[i];
	fail(error, ERROR_INVALID, "unknown operation '%s'", name ?: "");
	return NULL;
}

static void perform(Broker *broker, Connection *connection)
{
	g_autoptr(GError) error = NULL;
	const struct operation *operation = find_operation(connection, &error);

	if (!operation || !operation->perform(broker, connection, &error))
		connection_refuse(connection, error);
}

void handlers_dispatch(Broker *broker, Connection *connection)
{
	const struct operation *operation = find_operation(connection, NULL);
	const gint64 patience = operation ? operation->patience : 0;

	if (patience == 0) {
		perform(broker, connection);
		return;
	}
	broker_when_surveyed(broker, connection, perform,
			     patience == FOREVER ? FOREVER : g_get_monotonic_time() + patience);
	survey_note_interest(broker->survey);
}
