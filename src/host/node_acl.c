#include "host/node_acl.h"

#include <acl/libacl.h>
#include <errno.h>
#include <sys/acl.h>
#include <sys/stat.h>

G_DEFINE_AUTO_CLEANUP_FREE_FUNC(acl_t, acl_free, NULL)

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is declared
#define acl_foreach(entry, acl)        \
	for (acl_entry_t entry = NULL; \
	     acl_get_entry(acl, entry ? ACL_NEXT_ENTRY : ACL_FIRST_ENTRY, &entry) == 1;)
// NOLINTEND(bugprone-macro-parentheses)

static acl_tag_t tag_of(acl_entry_t entry)
{
	acl_tag_t tag = ACL_UNDEFINED_TAG;

	acl_get_tag_type(entry, &tag);
	return tag;
}

/* ACL_READ and ACL_WRITE, as far as the entry has them. */
static unsigned rights_of(acl_entry_t entry)
{
	acl_permset_t set = NULL;

	acl_get_permset(entry, &set);
	return (acl_get_perm(set, ACL_READ) == 1 ? ACL_READ : 0) |
	       (acl_get_perm(set, ACL_WRITE) == 1 ? ACL_WRITE : 0);
}

static void set_rights(acl_entry_t entry, unsigned rights)
{
	acl_permset_t set = NULL;

	acl_get_permset(entry, &set);
	acl_delete_perm(set, ACL_READ | ACL_WRITE);
	acl_add_perm(set, rights);
}

static acl_entry_t find_tag(acl_t acl, acl_tag_t tag)
{
	acl_foreach(entry, acl)
		if (tag_of(entry) == tag)
			return entry;
	return NULL;
}

static acl_entry_t find_user(acl_t acl, uid_t uid)
{
	acl_foreach(entry, acl) {
		uid_t *owner = tag_of(entry) == ACL_USER ? acl_get_qualifier(entry) : NULL;
		bool found = owner && *owner == uid;

		g_clear_pointer(&owner, acl_free);
		if (found)
			return entry;
	}
	return NULL;
}

static acl_entry_t add_entry(acl_t *acl, acl_tag_t tag)
{
	acl_entry_t entry = NULL;

	if (acl_create_entry(acl, &entry) < 0)
		g_error("out of memory");
	acl_set_tag_type(entry, tag);
	return entry;
}

/* The rights that the mask withholds from users and groups who would have them without it. */
static unsigned masked_rights(acl_t acl)
{
	acl_entry_t mask = find_tag(acl, ACL_MASK);
	unsigned rights = 0;

	if (!mask)
		return 0;
	acl_foreach(entry, acl)
		if (tag_of(entry) & (ACL_USER | ACL_GROUP_OBJ | ACL_GROUP))
			rights |= rights_of(entry);
	return rights & ~rights_of(mask);
}

static bool store(const char *path, acl_t acl, GError **error)
{
	return acl_set_file(path, ACL_TYPE_ACCESS, acl) == 0 ||
	       fail_errno(error, "cannot change the ACL of %s", path);
}

bool node_acl_inspect(const char *path, uid_t uid, NodeAclState *state, GError **error)
{
	const mode_t everyone = S_IRGRP | S_IWGRP | S_IROTH | S_IWOTH;
	struct stat facts;

	*state = NODE_ACL_NEEDLESS;
	if (uid == 0 || stat(path, &facts) < 0 || facts.st_uid == uid ||
	    (facts.st_mode & everyone) == everyone)
		return true;
	g_auto(acl_t) acl = acl_get_file(path, ACL_TYPE_ACCESS);

	if (!acl)
		return fail_errno(error, "cannot read the ACL of %s", path);
	acl_entry_t entry = find_user(acl, uid);

	if (entry && (rights_of(entry) & ~masked_rights(acl)) != (ACL_READ | ACL_WRITE))
		return fail(error, ERROR_DENIED, "the ACL of %s withholds it from user %u", path,
			    uid);
	*state = entry ? NODE_ACL_PRESENT : NODE_ACL_ABSENT;
	return true;
}

bool node_acl_add(const char *path, uid_t uid, GError **error)
{
	g_auto(acl_t) acl = acl_get_file(path, ACL_TYPE_ACCESS);

	if (!acl)
		return fail_errno(error, "cannot read the ACL of %s", path);
	if (masked_rights(acl))
		return fail(error, ERROR_DENIED,
			    "opening %s to user %u would lift its ACL mask for others too", path,
			    uid);
	acl_entry_t entry = add_entry(&acl, ACL_USER);

	acl_set_qualifier(entry, &uid);
	set_rights(entry, ACL_READ | ACL_WRITE);
	set_rights(find_tag(acl, ACL_MASK) ?: add_entry(&acl, ACL_MASK), ACL_READ | ACL_WRITE);
	return store(path, acl, error);
}

bool node_acl_remove(const char *path, uid_t uid, GError **error)
{
	g_auto(acl_t) acl = acl_get_file(path, ACL_TYPE_ACCESS);

	if (!acl)
		return errno == ENOENT || errno == ENOTSUP ||
		       fail_errno(error, "cannot read the ACL of %s", path);
	acl_entry_t entry = find_user(acl, uid);

	if (!entry)
		return true;
	acl_delete_entry(acl, entry);

	/* With the last named entry gone the node gets its plain mode back. */
	if (!find_tag(acl, ACL_USER) && !find_tag(acl, ACL_GROUP) && !masked_rights(acl))
		acl_delete_entry(acl, find_tag(acl, ACL_MASK));
	return store(path, acl, error);
}
