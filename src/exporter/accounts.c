#include "exporter/accounts.h"

#include "base/array.h"
#include "base/moment.h"
#include "base/text.h"

#define OTHER "(other)"

enum {
	MAX_NAMED = 100,	/* the accounts that hold most keep their user's name */
	MAX_OTHER_TENANTS = 30, /* the rest are added up by tenant, and past this all together */
};

typedef enum { WHOLE, SHARES, LEASES, WAITING, MEMORY, IDLE, WAITED, FIGURES } Figure;

static const struct {
	Metric metric;
	bool largest; /* it is a maximum, not a sum */
} figures[FIGURES] = {
	[WHOLE] = { { "user_gpus", "Whole GPUs that the user holds." } },
	[SHARES] = { { "user_shares", "Shares of GPUs that the user holds." } },
	[LEASES] = { { "user_leases", "Leases that the user holds." } },
	[WAITING] = { { "user_waiting_requests", "The user's requests in the queue." } },
	[MEMORY] = { { "user_memory_used_bytes", "GPU memory that the user's leases use." } },
	[IDLE] = { { "user_longest_idle_seconds",
		     "How long the user's idlest lease has been idle." },
		   true },
	[WAITED] = { { "user_longest_wait_seconds",
		       "How long the user's oldest request has waited." },
		     true },
};

/* A user within a tenant. */
typedef struct {
	char *labels;
	const char *tenant;
	double figures[FIGURES];
} Account;

typedef struct {
	GPtrArray *accounts;
	GHashTable *by_labels; /* not by name: names that are shortened alike are one series */
} Book;

static void account_free(Account *account)
{
	g_free(account->labels);
	g_free(account);
}

static Book book_new(void)
{
	return (Book){ array_new(account_free), g_hash_table_new(g_str_hash, g_str_equal) };
}

static void book_clear(Book *book)
{
	g_hash_table_unref(book->by_labels);
	g_ptr_array_unref(book->accounts);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Book, book_clear)

static Account *open_account(Book *book, const char *user, const char *tenant)
{
	g_autofree char *labels = page_labels("user", user, "tenant", tenant, NULL);
	Account *account = g_hash_table_lookup(book->by_labels, labels);

	if (account)
		return account;
	account = g_new(Account, 1);
	*account = (Account){ g_steal_pointer(&labels),
			      tenant,
			      { [MEMORY] = UNKNOWN, [IDLE] = UNKNOWN, [WAITED] = UNKNOWN } };
	g_ptr_array_add(book->accounts, account);
	g_hash_table_insert(book->by_labels, account->labels, account);
	return account;
}

static Account *account_of(Book *book, const json_t *request)
{
	return open_account(book, json_get_text(request, "user"), json_get_text(request, "tenant"));
}

static void enter(Account *account, Figure figure, double value)
{
	double *total = &account->figures[figure];

	if (value >= 0)
		*total = figures[figure].largest ? MAX(*total, value) : MAX(*total, 0) + value;
}

static void enter_lease(Account *account, const json_t *lease)
{
	enter(account, LEASES, 1);
	enter(account, IDLE, (double)json_get_number(lease, "idle-ms") / 1000);
	json_each(gpu, json_object_get(lease, "gpus")) {
		enter(account, json_get_flag(gpu, "shared") ? SHARES : WHOLE, 1);
		enter(account, MEMORY, (double)json_get_number(gpu, "memory-used-bytes"));
	}
}

static void enter_waiter(Account *account, const json_t *waiter)
{
	enter(account, WAITING, 1);
	enter(account, WAITED, (double)moment_age(json_get_text(waiter, "since")) / SECOND);
}

static int by_holdings(const void *left, const void *right)
{
	const Account *a = *(Account *const *)left, *b = *(Account *const *)right;

	for (Figure figure = WHOLE; figure <= WAITING; figure++)
		if (a->figures[figure] != b->figures[figure])
			return a->figures[figure] > b->figures[figure] ? -1 : 1;
	return strcmp(a->labels, b->labels);
}

static void fold_smallest(Book *book)
{
	g_autoptr(GPtrArray) rest = array_new(account_free);
	g_autoptr(GPtrArray) tenants = g_ptr_array_new();

	while (book->accounts->len > MAX_NAMED) {
		Account *account = g_ptr_array_steal_index(book->accounts, book->accounts->len - 1);

		g_hash_table_remove(book->by_labels, account->labels);
		g_ptr_array_add(rest, account);
	}
	g_ptr_array_sort(rest, by_holdings);
	array_foreach(const Account, account, rest) {
		const char *tenant = account->tenant ?: "";

		if (tenants->len < MAX_OTHER_TENANTS && !texts_have(tenants, tenant))
			g_ptr_array_add(tenants, (char *)tenant);
		Account *other =
			open_account(book, OTHER, texts_have(tenants, tenant) ? tenant : OTHER);

		for (Figure figure = 0; figure < FIGURES; figure++)
			enter(other, figure, account->figures[figure]);
	}
}

void accounts_add(Page *page, const json_t *status)
{
	g_auto(Book) book = book_new();

	json_each(lease, json_object_get(status, "leases"))
		enter_lease(account_of(&book, lease), lease);
	json_each(waiter, json_object_get(status, "waiting"))
		enter_waiter(account_of(&book, waiter), waiter);
	g_ptr_array_sort(book.accounts, by_holdings);
	fold_smallest(&book);

	for (Figure figure = 0; figure < FIGURES; figure++)
		array_foreach(const Account, account, book.accounts)
			page_add(page, &figures[figure].metric, account->labels,
				 account->figures[figure]);
}
