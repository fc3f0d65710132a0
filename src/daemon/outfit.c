#include "daemon/outfit.h"

#include <errno.h>

#include "base/array.h"
#include "base/text.h"
#include "host/node_copy.h"
#include "oci/cdi.h"
#include "oci/edits.h"
#include "oci/voucher.h"
#include "wire/endpoint.h"

static bool write_spec(const Broker *broker, const Ticket *ticket, const json_t *edits,
		       GError **error)
{
	const Voucher voucher = { ticket->secret, (char *)broker->socket_path };
	g_autoptr(json_t) hooked = edits ? json_deep_copy(edits) : json_object();
	g_autofree char *path = cdi_lease_path(ticket->secret);

	json_append_to(hooked, "hooks", voucher_to_hook(&voucher, HOOK_REDEEM));
	g_autoptr(json_t) spec = cdi_lease_spec(ticket->secret, hooked);

	return cdi_write(path, spec, error);
}

/* A container would start without it, and find no GPU. */
static bool check_nodes(const Broker *broker, const Grant *grant, GError **error)
{
	array_foreach(const Gpu, gpu, grant->gpus) {
		g_autofree char *objection = cdi_objection(broker->host, gpu);

		if (objection)
			return fail(error, ERROR_FAILED, "a container cannot have GPU %u: %s",
				    gpu->index, objection);
	}
	return true;
}

json_t *outfit_grant(Broker *broker, Holding *holding, GError **error)
{
	const Lease *lease = holding_lease(holding);
	const Container *container = lease->request->container;
	g_autoptr(Ticket) ticket = ledger_ticket(broker->ledger, container->ticket, error);
	g_autoptr(Grant) grant = ticket ? holding_grant(holding, NULL, error) : NULL;

	if (!grant || !check_nodes(broker, grant, error))
		return NULL;
	g_autoptr(json_t) result = holding_describe_grant(holding, grant, false);
	json_t *warnings = json_object_get(result, "warnings");
	json_t *edits = edits_for_grant(broker->host, lease, grant, warnings);

	json_object_set_new(result, "edits", edits);
	edits_link_nodes(broker->host, grant->nodes, warnings);
	/* No user hears what a runtime is told. */
	if (container->id)
		json_each(warning, warnings)
			say("lease " LEASE_ID ": warning: %s", lease->id,
			    json_string_value(warning));
	return !ticket->through_cdi || container->id || write_spec(broker, ticket, edits, error)
		       ? g_steal_pointer(&result)
		       : NULL;
}

json_t *outfit_task(const Broker *broker, Holding *holding, GError **error)
{
	const Lease *lease = holding_lease(holding);
	g_autoptr(Grant) grant = holding_grant(holding, NULL, error);
	g_autofree char *copies = g_strconcat(broker->socket_path, NODES_SUFFIX, NULL);

	if (!grant)
		return NULL;
	json_t *result = holding_describe_grant(holding, grant, false), *edits = json_object();

	array_foreach(const Node, node, grant->nodes)
		if (edits_can_have(broker->host, node))
			json_append_to(edits, "deviceNodes",
				       json_pack("{s:o, s:o}", "path", json_text(node->path),
						 "hostPath",
						 json_text_take(node_copy_for_all(broker->host,
										  node, copies))));
	if (request_is_contained(lease->request))
		edits_add_mps(edits, lease);
	edits_link_nodes(broker->host, grant->nodes, json_object_get(result, "warnings"));
	json_object_set_new(result, "edits", edits);
	return result;
}

/* What a whole lease of the ticket's GPUs would give, but for its id. */
static json_t *foresee_edits(const Broker *broker, const Ticket *ticket)
{
	g_autoptr(Lease) lease = lease_new(ticket->request, (Now){ 0 });
	g_autoptr(json_t) unheard = json_array();

	array_foreach(const Gpu, gpu, broker->pool->inventory->gpus)
		if (texts_have(ticket->request->container->only, gpu->id))
			g_ptr_array_add(lease->gpus, gpu_ref_to(gpu));
	g_autoptr(Grant) grant = grant_new(lease, broker->pool->inventory, true);

	json_object_del(grant->env, LEASE_VARIABLE);
	json_t *edits = edits_for_grant(broker->host, lease, grant, unheard);

	lease->request = NULL;
	return edits;
}

/* A share's has only the hook, which tells why it cannot start. */
static bool write_standby(const Broker *broker, const Ticket *ticket, GError **error)
{
	g_autoptr(json_t) edits = ticket->request->shared ? NULL : foresee_edits(broker, ticket);

	return write_spec(broker, ticket, edits, error);
}

bool outfit_stand_by(const Broker *broker, Ticket *ticket, const Lease *lease, GError **error)
{
	GPtrArray *only = ticket->request->container->only;

	if (!ticket->through_cdi || only->len > 0)
		return true;
	array_foreach(const GpuRef, gpu, lease->gpus)
		g_ptr_array_add(only, g_strdup(gpu->id));
	return ledger_update_ticket(broker->ledger, ticket, error) &&
	       write_standby(broker, ticket, error);
}

void outfit_renew_specs(const Broker *broker)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(GPtrArray) entries = ledger_tickets(broker->ledger, &error) ?: g_ptr_array_new();

	array_foreach(const Entry, entry, entries)
		if (entry->ticket->request->container->only->len > 0)
			write_standby(broker, entry->ticket, error ? NULL : &error);
	if (error)
		say("%s", error->message);
}

bool outfit_discard(const Broker *broker, const Ticket *ticket, GError **error)
{
	g_autofree char *path = cdi_lease_path(ticket->secret);

	if (ticket->through_cdi && unlink(path) < 0 && errno != ENOENT && errno != EACCES)
		return fail_errno(error, "cannot remove %s", path);
	return ledger_remove_ticket(broker->ledger, ticket, error);
}
