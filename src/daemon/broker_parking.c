/* Messages that wait for a probe of the GPUs. */
#include "daemon/broker.h"

#define NOTICEABLE (2 * SECOND)

typedef struct {
	Broker *broker;
	Connection *connection;
	Handler handler;
	Watch timer, notice;
} Parked;

static void parked_free(void *data)
{
	Parked *parked = data;

	g_queue_remove(&parked->broker->parked, parked);
	watch_clear(&parked->timer);
	watch_clear(&parked->notice);
	g_free(parked);
}

/* Before the first probe is done, what it has found so far is better than nothing. */
static void peek(Broker *broker)
{
	Inventory *inventory = broker->pool->inventory->listed ? NULL : survey_peek(broker->survey);

	if (inventory) {
		inventory->listed = false;
		pool_set_inventory(broker->pool, inventory);
		broker_review(broker);
	}
}

static void unpark(void *data)
{
	const Parked parked = *(Parked *)data;

	parked_free(data);
	peek(parked.broker);
	parked.handler(parked.broker, parked.connection);
}

static void tell_parked(void *parked)
{
	connection_notify(((Parked *)parked)->connection, "the GPUs' drivers are slow to answer");
}

void broker_when_surveyed(Broker *broker, Connection *connection, Handler handler, gint64 until)
{
	if (survey_is_fresh(broker->survey)) {
		handler(broker, connection);
		return;
	}
	Parked *parked = g_new(Parked, 1);

	*parked = (Parked){ .broker = broker, .connection = connection, .handler = handler };
	g_queue_push_tail(&broker->parked, parked);
	connection_hold(connection, parked_free, parked);
	watch_time(&parked->timer, until, unpark, parked);
	watch_time(&parked->notice, g_get_monotonic_time() + NOTICEABLE, tell_parked, parked);
}

/* A handler may call for another probe, and then the rest wait for that too. */
void broker_unpark(Broker *broker)
{
	while (broker->parked.head && survey_is_fresh(broker->survey))
		unpark(g_queue_peek_head(&broker->parked));
}

void broker_drop_parked(Broker *broker)
{
	while (!g_queue_is_empty(&broker->parked))
		parked_free(g_queue_peek_head(&broker->parked));
}
