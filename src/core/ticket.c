#include "core/ticket.h"

#include "base/units.h"

void ticket_free(Ticket *ticket)
{
	g_clear_pointer(&ticket->request, request_free);
	g_free(ticket->secret);
	g_free(ticket->home);
	g_free(ticket);
}

bool ticket_admits(const Ticket *ticket, uid_t uid, const char *container, GError **error)
{
	const char *bound = ticket->request->container->id;

	if (!request_belongs_to(ticket->request, uid))
		return fail(error, ERROR_DENIED,
			    "ticket " TICKET_ID
			    " belongs to %s; get your own with 'gpuward ticket'",
			    ticket->id, ticket->request->user->name);
	return !bound || !container || g_str_equal(bound, container) ||
	       fail(error, ERROR_DENIED,
		    "ticket " TICKET_ID
		    " is for container %.12s alone; start this one with 'gpuward container'",
		    ticket->id, bound);
}

void ticket_prepare_request(Ticket *ticket)
{
	Request *request = ticket->request;

	request->count = request->container->only->len ?: request->count;
	g_clear_pointer(&request->container->id, g_free);
}

json_t *ticket_to_json(const Ticket *ticket)
{
	const Request *request = ticket->request;
	json_t *json =
		json_pack("{s:o, s:o, s:b, s:I, s:o}", "id", json_sprintf(TICKET_ID, ticket->id),
			  "secret", json_text(ticket->secret), "standing", ticket->standing,
			  "wait-ms", (json_int_t)(ticket->wait / MILLISECOND), "since",
			  json_text_take(moment_format(request->asked_at)));

	json_object_update_new(json, request_show(request, request->asker->uid));
	return json;
}
