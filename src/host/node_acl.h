/*
 * One user's entry in a device node's POSIX ACL. Other entries, such as logind's, are left alone.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

typedef enum {
	NODE_ACL_NEEDLESS, /* the user can open it anyway, or it does not exist */
	NODE_ACL_ABSENT,
	NODE_ACL_PRESENT,
} NodeAclState;

bool node_acl_inspect(const char *path, uid_t uid, NodeAclState *state, GError **error);

/* Lets the user read and write. Fails if that would give anyone else more than they have. */
bool node_acl_add(const char *path, uid_t uid, GError **error);

/* Succeeds too if the entry or the node is gone already. */
bool node_acl_remove(const char *path, uid_t uid, GError **error);
