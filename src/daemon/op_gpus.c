/* The operations on the host's GPUs. */

#include "base/text.h"
#include "core/listing.h"

#include "daemon/health.h"
#include "daemon/op.h"

enum { MAX_REASON = 256 };

bool op_list(Broker *broker, Connection *connection, GError **error)
{
	json_t *matches = NULL;
	int topology = false;

	if (!DECODE(connection, error, "s?b, s?o", "topology", &topology, "match", &matches))
		return false;
	g_autoptr(Person) person = op_identify(broker, connection);
	json_t *listing = listing_make(broker->policy, broker->pool->inventory, person, matches,
				       topology, error);

	if (listing)
		connection_answer(connection, listing);
	return listing;
}

static void answer_with_gpus(const Broker *broker, Connection *connection, const GPtrArray *gpus)
{
	json_t *list = json_array();

	for (unsigned i = 0; gpus && i < gpus->len; i++)
		json_array_append_new(list, op_show_gpu(broker, gpus->pdata[i]));
	connection_answer(connection, json_pack("{s:o}", "gpus", list));
}

bool op_drain(Broker *broker, Connection *connection, GError **error)
{
	const char *name = NULL, *given = NULL;

	if (!DECODE(connection, error, "s:s, s?s", "gpu", &name, "reason", &given) ||
	    !op_check_administrator(connection, "drain or resume a GPU", error))
		return false;
	g_autoptr(GPtrArray) gpus = inventory_find(broker->pool->inventory, name, error);
	g_autofree char *reason = given ? text_shorten(given, MAX_REASON) : NULL;

	if (!gpus || !health_drain(broker, name, gpus, reason, error))
		return false;
	answer_with_gpus(broker, connection, gpus);
	return true;
}

static void answer_resume(Broker *broker, Connection *connection)
{
	const char *name = json_get_text(connection_message(connection), "gpu");
	g_autoptr(GPtrArray) gpus = inventory_find(broker->pool->inventory, name, NULL);

	answer_with_gpus(broker, connection, gpus);
}

/* A drained card was not read, and may have a stray by now. */
static void read_resumed(Broker *broker, Connection *connection)
{
	gauges_when_read(broker->gauges, connection, answer_resume, GAUGES_STALE, SECOND);
}

/* The GPU is looked at again before anyone is granted it, and the answer says what was found. */
bool op_resume(Broker *broker, Connection *connection, GError **error)
{
	const char *name = NULL;

	if (!DECODE(connection, error, "s:s", "gpu", &name) ||
	    !op_check_administrator(connection, "drain or resume a GPU", error) ||
	    !health_resume(broker, name, error))
		return false;
	survey_renew(broker->survey);
	broker_when_surveyed(broker, connection, read_resumed, FOREVER);
	return true;
}
