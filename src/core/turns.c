#include "core/turns.h"

#include "base/array.h"

/* The tree has three levels: everyone, tenants, and their users. */
struct Tab {
	Tab *parent;
	GHashTable *children; /* name to Tab */
	GSequence *waiting;   /* the children that have a turn below them, in order */
	GSequenceIter *place; /* among its parent's, or NULL */
	GHashTable *rates;    /* the going rate of its children, for each priority */
	GQueue turns;	      /* a user's */
	int priority;
	gint64 granted, held;
	gint64 serial; /* of its first turn */
};

struct Turns {
	Tab *everyone;
};

static void tab_free(void *data)
{
	Tab *tab = data;

	g_sequence_free(tab->waiting);
	g_hash_table_unref(tab->children);
	g_hash_table_unref(tab->rates);
	g_free(tab);
}

static Tab *tab_new(Tab *parent)
{
	Tab *tab = g_new(Tab, 1);

	*tab = (Tab){
		.parent = parent,
		.children = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, tab_free),
		.waiting = g_sequence_new(NULL),
		.rates = g_hash_table_new_full(NULL, NULL, NULL, g_free),
	};
	return tab;
}

static Tab *child_named(Tab *parent, const char *name)
{
	Tab *tab = g_hash_table_lookup(parent->children, name);

	if (!tab)
		g_hash_table_insert(parent->children, g_strdup(name), tab = tab_new(parent));
	return tab;
}

static Tab *user_of(const Turns *turns, const Request *request)
{
	return child_named(child_named(turns->everyone, request->tenant ?: ""),
			   request->user->name);
}

static gint64 *rate_for(const Tab *tab)
{
	GHashTable *rates = tab->parent->rates;

	if (!g_hash_table_contains(rates, GINT_TO_POINTER(tab->priority)))
		g_hash_table_insert(rates, GINT_TO_POINTER(tab->priority), g_new0(gint64, 1));
	return g_hash_table_lookup(rates, GINT_TO_POINTER(tab->priority));
}

typedef struct {
	int priority;
	gint64 owed, serial;
} Standing;

static int compare_standings(Standing a, Standing b)
{
	if (a.priority != b.priority)
		return a.priority > b.priority ? -1 : 1;
	if (a.owed != b.owed)
		return a.owed < b.owed ? -1 : 1;
	return (a.serial > b.serial) - (a.serial < b.serial);
}

static Standing standing(const Tab *tab)
{
	return (Standing){ tab->priority, tab->granted + tab->held, tab->serial };
}

static int compare_tabs(const void *a, const void *b, void *unused)
{
	return compare_standings(standing(a), standing(b));
}

static Tab *first_child(const Tab *tab)
{
	return g_sequence_is_empty(tab->waiting)
		       ? NULL
		       : g_sequence_get(g_sequence_get_begin_iter(tab->waiting));
}

/* Puts a tab and its tenant's where they belong after a change. */
static void reorder(Tab *tab)
{
	for (; tab->parent; tab = tab->parent) {
		const Turn *turn = g_queue_peek_head(&tab->turns);
		const Tab *child = first_child(tab);

		if (tab->place)
			g_sequence_remove(g_steal_pointer(&tab->place));

		if (!turn && !child)
			continue;
		tab->serial = turn ? turn->serial : child->serial;
		tab->place =
			g_sequence_insert_sorted(tab->parent->waiting, tab, compare_tabs, NULL);
	}
}

Turns *turns_new(void)
{
	return g_memdup2(&(Turns){ tab_new(NULL) }, sizeof(Turns));
}

void turns_free(Turns *turns)
{
	tab_free(turns->everyone);
	g_free(turns);
}

void turns_add(Turns *turns, Turn *turn, const Request *request, int priority, bool new)
{
	Tab *user = turn->user = user_of(turns, request);

	turn->link = (GList){ .data = turn };
	g_queue_push_tail_link(&user->turns, &turn->link);
	if (user->parent->priority != priority) {
		user->parent->priority = priority;
		user->parent->granted = *rate_for(user->parent);
	}
	for (Tab *tab = user; new && tab->parent && !tab->place; tab = tab->parent)
		tab->granted = MAX(tab->granted, *rate_for(tab));
	reorder(user);
}

void turns_remove(Turn *turn)
{
	g_queue_unlink(&turn->user->turns, &turn->link);
	reorder(turn->user);
}

void turns_charge(Turn *turn)
{
	for (Tab *tab = turn->user; tab->parent; tab = tab->parent) {
		gint64 *rate = rate_for(tab);

		*rate = MAX(*rate, tab->granted);
		tab->granted = *rate + turn->weight;
	}
	reorder(turn->user);
}

void turns_hold(Turns *turns, const Request *request, gint64 weight)
{
	Tab *user = user_of(turns, request);

	user->held += weight;
	user->parent->held += weight;
	reorder(user);
}

gint64 turn_user_holds(const Turn *turn)
{
	return turn->user->held;
}

gint64 turn_tenant_holds(const Turn *turn)
{
	return turn->user->parent->held;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is declared
#define waiting_foreach(at, tab)                                            \
	for (GSequenceIter *at = g_sequence_get_begin_iter((tab)->waiting); \
	     !g_sequence_iter_is_end(at); at = g_sequence_iter_next(at))
// NOLINTEND(bugprone-macro-parentheses)

static bool walk(const Tab *tab, bool (*visit)(Turn *turn, void *data), void *data)
{
	queue_foreach(Turn, turn, &tab->turns)
		if (!visit(turn, data))
			return false;
	waiting_foreach(at, tab)
		if (!walk(g_sequence_get(at), visit, data))
			return false;
	return true;
}

void turns_walk(const Turns *turns, bool (*visit)(Turn *turn, void *data), void *data)
{
	walk(turns->everyone, visit, data);
}

typedef struct {
	Standing standing;
	Turn *turn;
} Forecast;

static int compare_forecasts(const void *a, const void *b)
{
	return compare_standings(((const Forecast *)a)->standing, ((const Forecast *)b)->standing);
}

static GPtrArray *forecast(const Tab *tab)
{
	g_autoptr(GArray) merged = g_array_new(FALSE, FALSE, sizeof(Forecast));
	GPtrArray *order = g_ptr_array_new();

	waiting_foreach(at, tab) {
		g_autoptr(GPtrArray) own = forecast(g_sequence_get(at));
		Standing next = standing(g_sequence_get(at));

		array_foreach(Turn, turn, own) {
			next.serial = turn->serial;
			g_array_append_vals(merged, &(Forecast){ next, turn }, 1);
			next.owed += turn->weight;
		}
	}
	g_array_sort(merged, compare_forecasts);
	for (unsigned i = 0; i < merged->len; i++)
		g_ptr_array_add(order, g_array_index(merged, Forecast, i).turn);
	queue_foreach(Turn, turn, &tab->turns)
		g_ptr_array_add(order, turn);
	return order;
}

GPtrArray *turns_forecast(const Turns *turns)
{
	return forecast(turns->everyone);
}
