#include "daemon/access.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/text.h"
#include "host/node_acl.h"

static bool grant_node(const Broker *broker, const Lease *lease, const Node *node, GError **error)
{
	g_autofree char *path = host_path(broker->host, node->path);
	const uid_t uid = lease->request->uid;
	NodeAclState state = NODE_ACL_NEEDLESS;
	bool ours = false;

	if (!node_acl_inspect(path, uid, &state, error))
		return false;
	if (state == NODE_ACL_NEEDLESS)
		return true;
	if (state == NODE_ACL_ABSENT)
		return ledger_add_acl(broker->ledger, lease->id, node->path, uid, error) &&
		       node_acl_add(path, uid, error);
	return ledger_has_acl(broker->ledger, node->path, uid, &ours, error) &&
	       (!ours || ledger_add_acl(broker->ledger, lease->id, node->path, uid, error));
}

bool access_grant(const Broker *broker, const Lease *lease, const Grant *grant, GError **error)
{
	/* Only root can change the nodes, and any other daemon has only its own user. */
	if (geteuid() != 0)
		return true;
	array_foreach(const Node, node, grant->nodes)
		if (!grant_node(broker, lease, node, error))
			return false;
	return true;
}

/* A reboot makes /dev anew as a rule, and then an entry for the same user is someone else's. */
static bool went_with_reboot(const AclRecord *entry, const char *path)
{
	struct stat facts;

	return entry->reboot_after && stat(path, &facts) == 0 &&
	       facts.st_mtim.tv_sec * SECOND + facts.st_mtim.tv_nsec / 1000 > entry->reboot_after;
}

static bool withdraw_entry(const Broker *broker, const AclRecord *entry, GError **error)
{
	g_autofree char *path = host_path(broker->host, entry->node);

	return (entry->needed_elsewhere || went_with_reboot(entry, path) ||
		node_acl_remove(path, entry->uid, error)) &&
	       ledger_remove_acl(broker->ledger, entry, error);
}

void access_withdraw(const Broker *broker, const Lease *lease)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(GPtrArray) entries =
		ledger_acls_to_remove(broker->ledger, lease ? lease->id : 0, &error);

	if (!entries) {
		say("%s", error->message);
		return;
	}
	/* One that fails stays in the ledger, and is tried again when the next lease ends. */
	array_foreach(const AclRecord, entry, entries) {
		if (!withdraw_entry(broker, entry, &error))
			say("%s", error->message);
		g_clear_error(&error);
	}
}
