#include "daemon/access.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/text.h"
#include "host/node_acl.h"

#define UDEV_PATIENCE (10 * SECOND)

/*
 * The kernel makes a node for root alone, and udev opens it to its group. After an entry of ours,
 * that would change only the ACL's mask, and leave the group out for good.
 */
static bool awaits_udev(const char *path)
{
	struct stat facts;

	return stat(path, &facts) == 0 && (facts.st_mode & ALLPERMS) == 0600 &&
	       llabs(g_get_real_time() - facts.st_ctim.tv_sec * SECOND) < UDEV_PATIENCE &&
	       access("/run/udev/control", F_OK) == 0;
}

/* Sorts out the nodes whose entry is or will be ours, and of those the ones that lack it. */
static bool inspect(const Broker *broker, uid_t uid, const Grant *grant, GPtrArray *ours,
		    GPtrArray *missing, GError **error)
{
	array_foreach(Node, node, grant->nodes) {
		g_autofree char *path = host_path(broker->host, node->path);
		NodeAclState state = NODE_ACL_NEEDLESS;
		bool recorded = false;

		if (!node_acl_inspect(path, uid, &state, error) ||
		    (state == NODE_ACL_PRESENT &&
		     !ledger_has_acl(broker->ledger, node->path, uid, &recorded, error)))
			return false;
		if (state == NODE_ACL_ABSENT && awaits_udev(path)) {
			survey_recheck(broker->survey, true);
			continue;
		}
		if (state == NODE_ACL_ABSENT || recorded)
			g_ptr_array_add(ours, node);
		if (state == NODE_ACL_ABSENT)
			g_ptr_array_add(missing, g_steal_pointer(&path));
	}
	return true;
}

bool access_grant_to(const Broker *broker, const Lease *lease, const Grant *grant, uid_t uid,
		     GError **error)
{
	g_autoptr(GPtrArray) ours = g_ptr_array_new();
	g_autoptr(GPtrArray) missing = array_new(g_free);

	/* Only root can change the nodes, and any other daemon has only its own user. */
	if (geteuid() != 0 || uid == NO_ACCOUNT)
		return true;
	if (!inspect(broker, uid, grant, ours, missing, error) ||
	    !ledger_add_acls(broker->ledger, lease->id, uid, ours, error))
		return false;
	array_foreach(const char, path, missing)
		if (!node_acl_add(path, uid, error))
			return false;
	return true;
}

/* A launcher and the user whom it named can both run in the lease. */
bool access_grant(const Broker *broker, const Lease *lease, const Grant *grant, GError **error)
{
	const Request *request = lease->request;
	const uid_t asker = request->asker->uid, user = request->user->uid;
	/*
	 * A container may have the host's own nodes, and so does an MPS server that runs as its
	 * user.
	 */
	const bool third =
		request->assignment || (request->container && request->container->vouched &&
					(request->container->root_uid != 0 || lease->seat));

	return access_grant_to(broker, lease, grant, asker, error) &&
	       (user == asker || access_grant_to(broker, lease, grant, user, error)) &&
	       (!third ||
		access_grant_to(broker, lease, grant, request_runner(request)->uid, error));
}

/* A reboot makes /dev anew as a rule, and then an entry for the same user is someone else's. */
static bool went_with_reboot(const AclRecord *entry, const char *path)
{
	struct stat facts;

	return entry->reboot_after && stat(path, &facts) == 0 &&
	       facts.st_mtim.tv_sec * SECOND + facts.st_mtim.tv_nsec / 1000 > entry->reboot_after;
}

static bool remove_entry(const Broker *broker, const AclRecord *entry)
{
	g_autofree char *path = host_path(broker->host, entry->node);
	g_autoptr(GError) error = NULL;

	if (entry->needed_elsewhere || went_with_reboot(entry, path) ||
	    node_acl_remove(path, entry->uid, &error))
		return true;
	say("%s", error->message);
	return false;
}

void access_withdraw(const Broker *broker, const Lease *lease, const Grant *kept)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(GPtrArray) entries =
		ledger_acls_to_remove(broker->ledger, lease ? lease->id : 0, &error);

	/*
	 * One that cannot be removed stays in the ledger, and is tried again with the next lease.
	 */
	for (unsigned i = entries ? entries->len : 0; i-- > 0;) {
		const AclRecord *entry = entries->pdata[i];
		const bool stays = kept && lease && entry->lease == lease->id &&
				   nodes_have(kept->nodes, entry->node);

		if (stays || !remove_entry(broker, entry))
			g_ptr_array_remove_index(entries, i);
	}
	if (!entries || !ledger_remove_acls(broker->ledger, entries, &error))
		say("%s", error->message);
}
