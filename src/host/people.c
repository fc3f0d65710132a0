#include "host/people.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/text.h"

#define MEMORY G_TIME_SPAN_MINUTE

struct People {
	GHashTable *users;  /* uid to Account */
	GHashTable *groups; /* gid to name */
	gint64 since;
};

typedef struct {
	char *name;
	gid_t group;
	GArray *groups; /* gid_t; NULL until they are wanted */
} Account;

static void account_free(void *data)
{
	Account *account = data;

	g_free(account->name);
	g_clear_pointer(&account->groups, g_array_unref);
	g_free(account);
}

People *people_new(void)
{
	const People people = {
		.users = g_hash_table_new_full(NULL, NULL, NULL, account_free),
		.groups = g_hash_table_new_full(NULL, NULL, NULL, g_free),
	};

	return g_memdup2(&people, sizeof(people));
}

void people_free(People *people)
{
	g_hash_table_unref(people->users);
	g_hash_table_unref(people->groups);
	g_free(people);
}

void people_forget(People *people)
{
	g_hash_table_remove_all(people->users);
	g_hash_table_remove_all(people->groups);
	people->since = g_get_monotonic_time();
}

static Account *find_account(People *people, uid_t uid)
{
	if (g_get_monotonic_time() > people->since + MEMORY)
		people_forget(people);
	Account *account = g_hash_table_lookup(people->users, GUINT_TO_POINTER(uid));
	const struct passwd *entry = account ? NULL : getpwuid(uid);

	if (entry) {
		account = g_memdup2(&(Account){ g_strdup(entry->pw_name), entry->pw_gid },
				    sizeof(Account));
		g_hash_table_insert(people->users, GUINT_TO_POINTER(uid), account);
	}
	return account;
}

static void add_groups(People *people, Person *person, const gid_t *gids, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		char *name = g_hash_table_lookup(people->groups, GUINT_TO_POINTER(gids[i]));

		if (!name) {
			const struct group *entry = getgrgid(gids[i]);

			name = entry ? g_strdup(entry->gr_name) : g_strdup_printf("%u", gids[i]);
			g_hash_table_insert(people->groups, GUINT_TO_POINTER(gids[i]), name);
		}
		if (!texts_have(person->groups, name))
			g_ptr_array_add(person->groups, g_strdup(name));
	}
}

static GArray *list_groups(const Account *account)
{
	GArray *gids = g_array_new(FALSE, TRUE, sizeof(gid_t));
	int count = 32;

	do
		g_array_set_size(gids, count);
	while (getgrouplist(account->name, account->group, (gid_t *)gids->data, &count) < 0 &&
	       count > (int)gids->len);
	return g_array_set_size(gids, count);
}

Person *people_by_uid(People *people, uid_t uid, bool with_groups)
{
	Account *account = find_account(people, uid);
	g_autofree char *number = g_strdup_printf("%u", uid);
	Person *person = person_new(uid, account ? account->name : number);

	if (account && with_groups) {
		account->groups = account->groups ?: list_groups(account);
		add_groups(people, person, (gid_t *)account->groups->data, account->groups->len);
	}
	return person;
}

Person *people_by_name(People *people, const char *name, bool with_groups)
{
	const struct passwd *entry = getpwnam(name);

	return entry ? people_by_uid(people, entry->pw_uid, with_groups)
		     : person_new(NO_ACCOUNT, name);
}

Person *people_by_name_or_number(People *people, const char *text)
{
	const gint64 number = text_to_number(text);

	return number >= 0 && number < NO_ACCOUNT ? people_by_uid(people, number, false)
						  : people_by_name(people, text, false);
}

void people_add_process_groups(People *people, Person *person, int socket_fd)
{
	struct ucred peer = { .gid = getegid() };
	socklen_t size = socket_fd < 0 ? MAX(getgroups(0, NULL), 0) * sizeof(gid_t) : 0;

	if (socket_fd >= 0 && (getsockopt(socket_fd, SOL_SOCKET, SO_PEERCRED, &peer,
					  &(socklen_t){ sizeof(peer) }) < 0 ||
			       (getsockopt(socket_fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &size) < 0 &&
				errno != ERANGE)))
		return;
	g_autofree gid_t *gids = g_malloc0(size + sizeof(gid_t));
	const size_t count = size / sizeof(gid_t);

	add_groups(people, person, &peer.gid, 1);
	if ((socket_fd < 0 ? getgroups((int)count, gids)
			   : getsockopt(socket_fd, SOL_SOCKET, SO_PEERGROUPS, gids, &size)) >= 0)
		add_groups(people, person, gids, count);
}
