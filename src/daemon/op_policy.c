/* The operations that show the policy, or change it. */
#include "core/limits.h"
#include "core/rights.h"
#include "daemon/op.h"

#define A_WHILE (2 * SECOND)

/* Anyone may send a list of rules, and the loop stands still while it is applied. */
enum { MAX_RULE_NODES = 100000, MAX_GROUPS = 1024 };

bool op_labels(Broker *broker, Connection *connection, GError **error)
{
	if (!DECODE(connection, error, ""))
		return false;
	g_autoptr(Person) person = op_identify(broker, connection);
	json_t *result = rights_labels_to_json(broker->policy, person, broker->pool->inventory);

	json_object_set(result, "site-labels", broker->policy->site_labels ?: json_null());
	connection_answer(connection, result);
	return true;
}

bool op_explain(Broker *broker, Connection *connection, GError **error)
{
	json_t *terms = NULL;

	if (!DECODE(connection, error, "s:o", "request", &terms))
		return false;
	g_autoptr(Request) request = op_read_request(broker, connection, terms, error);

	if (!request || !rights_assign_tenant(broker->policy, request, error))
		return false;
	g_autoptr(GPtrArray) visible =
		rights_visible_gpus(broker->policy, request->asker, broker->pool->inventory);

	broker_catch_up(broker);
	json_t *result =
		queue_explain(broker->queue, request, visible, g_get_monotonic_time(), error);

	if (result)
		connection_answer(connection, result);
	return result;
}

/* With no groups named, the user has those of their account. */
bool op_limits(Broker *broker, Connection *connection, GError **error)
{
	const char *text = NULL, *file = "the limits", *user = NULL;
	json_t *groups = NULL;

	if (!DECODE(connection, error, "s:s, s?s, s?s, s?o", "text", &text, "file", &file, "user",
		    &user, "groups", &groups))
		return false;
	if (json_array_size(groups) > MAX_GROUPS)
		return fail(error, ERROR_LIMIT, "'groups' is a list of at most %d", MAX_GROUPS);
	g_autoptr(Person) person =
		user ? people_by_name(broker->people, user, !groups)
		     : people_by_uid(broker->people, connection_uid(connection), !groups);
	g_autoptr(YamlDocument) list = yaml_read_small(file, text, MAX_RULE_NODES, error);

	if (groups) {
		g_ptr_array_unref(person->groups);
		person->groups = json_get_texts(connection_message(connection), "groups");
	}
	json_t *result = list ? limits_apply(list, person, broker->pool->inventory, error) : NULL;

	if (result)
		connection_answer(connection, result);
	return result;
}

static void answer_reload(Broker *broker, Connection *connection)
{
	connection_answer(connection,
			  json_pack("{s:o, s:o}", "policy-file",
				    json_text(broker->policy_file->path), "warnings",
				    policy_warnings(broker->policy, broker->pool->inventory)));
}

/* The answer gives the probe a while, since the new policy may make GPUs of further devices. */
bool op_reload(Broker *broker, Connection *connection, GError **error)
{
	if (!DECODE(connection, error, "") ||
	    !op_check_administrator(connection, "reload the policy", error) ||
	    !broker_reload(broker, error))
		return false;
	broker_when_surveyed(broker, connection, answer_reload, g_get_monotonic_time() + A_WHILE);
	return true;
}
