/* Users and groups. A directory service can be slow, so its answers are kept for a minute. */
#pragma once

#include <stdbool.h>

#include "core/person.h"

typedef struct People People;

People *people_new(void);
void people_free(People *people);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(People, people_free)

void people_forget(People *people);

/* Groups are looked up only if they are wanted. A user with no name goes by their number. */
Person *people_by_uid(People *people, uid_t uid, bool with_groups);

/* One who is unknown here has NO_ACCOUNT. */
Person *people_by_name(People *people, const char *name, bool with_groups);

/* The same without groups, but a number is taken for a uid. */
Person *people_by_name_or_number(People *people, const char *text);

/* Adds the groups that the kernel says a socket's peer has, or with -1 that we have. */
void people_add_process_groups(People *people, Person *person, int socket_fd);
