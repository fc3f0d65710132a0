/* The operation on the history. */
#include "daemon/op.h"

#define LAST_SECOND ((json_int_t)1 << 38) /* past the year 9999 */

static bool read_bounds(json_t *list, const Question *question, GError **error)
{
	const size_t most = question->by == BY_DAY ? BREAKDOWN_MAX_DAYS + 1 : 2;
	json_int_t last = 0;

	if (json_array_size(list) < 2 || json_array_size(list) > most)
		return fail(error, ERROR_INVALID, "'bounds' must list 2 moments, or by day 2 to %d",
			    BREAKDOWN_MAX_DAYS + 1);
	json_each(item, list) {
		const json_int_t seconds = json_integer_value(item);

		if (!json_is_integer(item) || seconds < last || seconds > LAST_SECOND)
			return fail(error, ERROR_INVALID,
				    "'bounds' must be seconds since 1970, in their order");
		g_array_append_vals(question->bounds, &(gint64){ seconds * SECOND }, 1);
		last = seconds;
	}
	return true;
}

static bool ask(Broker *broker, Connection *connection, GError **error)
{
	g_autoptr(GArray) bounds = g_array_new(FALSE, FALSE, sizeof(gint64));
	Question question = { .bounds = bounds };
	const char *by = NULL;
	json_t *list = NULL;

	if (!DECODE(connection, error, "s:s, s:o, s?s, s?s", "by", &by, "bounds", &list, "user",
		    &question.user, "tenant", &question.tenant) ||
	    !grouping_parse(by, &question.by, error) || !read_bounds(list, &question, error))
		return false;
	broker_catch_up(broker);
	return archivist_answer(broker->archivist, connection, &question, error);
}

static void ask_or_refuse(Broker *broker, Connection *connection)
{
	g_autoptr(GError) error = NULL;

	if (!ask(broker, connection, &error))
		connection_refuse(connection, error);
}

/* Only labels and GPUs have to wait for the drivers. */
bool op_usage(Broker *broker, Connection *connection, GError **error)
{
	const char *name = json_get_text(connection_message(connection), "by");
	Grouping by = BY_USER;

	if (!name || !grouping_parse(name, &by, NULL) || (by != BY_LABEL && by != BY_GPU))
		return ask(broker, connection, error);
	broker_when_surveyed(broker, connection, ask_or_refuse, FOREVER);
	return true;
}
