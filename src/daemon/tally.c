#include "daemon/tally.h"

#include <sys/resource.h>

/* A waiter takes two descriptors and a job three, so this leaves others well over a third. */
enum { MOST = 16384, SHARE_OF_DESCRIPTORS = 8 };

struct Tally {
	const char *what;
	unsigned limit;
	GHashTable *counts; /* uid to count */
};

Tally *tally_new(const char *what)
{
	Tally *tally = g_new(Tally, 1);
	struct rlimit descriptors = { 0 };

	getrlimit(RLIMIT_NOFILE, &descriptors);
	*tally = (Tally){
		.what = what,
		.limit = MIN(descriptors.rlim_cur / SHARE_OF_DESCRIPTORS, MOST),
		.counts = g_hash_table_new(NULL, NULL),
	};
	return tally;
}

void tally_free(Tally *tally)
{
	g_hash_table_unref(tally->counts);
	g_free(tally);
}

static unsigned count(const Tally *tally, uid_t uid)
{
	return GPOINTER_TO_UINT(g_hash_table_lookup(tally->counts, GUINT_TO_POINTER(uid)));
}

static void set_count(Tally *tally, uid_t uid, unsigned value)
{
	if (value)
		g_hash_table_insert(tally->counts, GUINT_TO_POINTER(uid), GUINT_TO_POINTER(value));
	else
		g_hash_table_remove(tally->counts, GUINT_TO_POINTER(uid));
}

bool tally_has_room(const Tally *tally, uid_t uid, GError **error)
{
	return count(tally, uid) < tally->limit ||
	       fail(error, ERROR_LIMIT, "you have reached the limit of %u %s; let some end first",
		    tally->limit, tally->what);
}

void tally_add(Tally *tally, uid_t uid)
{
	set_count(tally, uid, count(tally, uid) + 1);
}

void tally_remove(Tally *tally, uid_t uid)
{
	set_count(tally, uid, count(tally, uid) - 1);
}
