/* What the operations share: who is asking. */
#include "daemon/op.h"

#include <unistd.h>

#include "base/array.h"
#include "core/rights.h"
#include "daemon/sharing_state.h"

Person *op_identify(const Broker *broker, const Connection *connection)
{
	const bool with_groups = rights_need_groups(broker->policy);
	Person *person = people_by_uid(broker->people, connection_uid(connection), with_groups);

	if (with_groups)
		people_add_process_groups(broker->people, person, connection_fd(connection));
	return person;
}

bool op_check_administrator(const Connection *connection, const char *deed, GError **error)
{
	const uid_t uid = connection_uid(connection);

	return uid == 0 || uid == geteuid() || fail(error, ERROR_DENIED, "only root can %s", deed);
}

/* A group that is asked for with no user stands for itself, as "@NAME". */
static Person *find_user(const Broker *broker, const Connection *connection, const Request *request)
{
	if (request->for_user && !g_str_equal(request->for_user, request->asker->name))
		return people_by_name(broker->people, request->for_user,
				      rights_need_groups(broker->policy));
	if (request->for_user || request->for_groups->len == 0)
		return op_identify(broker, connection);
	g_autofree char *name = g_strconcat("@", request->for_groups->pdata[0], NULL);

	return person_new(NO_ACCOUNT, name);
}

void op_identify_people(const Broker *broker, const Connection *connection, Request *request)
{
	g_clear_pointer(&request->asker, person_free);
	g_clear_pointer(&request->user, person_free);
	request->asker = op_identify(broker, connection);
	request->user = find_user(broker, connection, request);
	array_foreach(const char, group, request->for_groups)
		g_ptr_array_add(request->user->groups, g_strdup(group));
}

Request *op_read_request(Broker *broker, const Connection *connection, json_t *terms,
			 GError **error)
{
	Request *request = request_from_json(terms, error);

	if (!request)
		return NULL;
	op_identify_people(broker, connection, request);
	request->asked_at = g_get_real_time();
	if (request->shared)
		sharing_refresh(broker);
	return request;
}
