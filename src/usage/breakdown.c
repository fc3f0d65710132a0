#include "usage/breakdown.h"

#include "base/array.h"
#include "base/text.h"

typedef struct {
	char *name;  /* NULL for what has no tenant, label or GPU */
	GpuRef *gpu; /* if it is one GPU's */
	gint64 index;
	Amounts amounts;
} Group;

struct Breakdown {
	Grouping by;
	GArray *bounds;
	Amounts total;
	Amounts *days;
	GHashTable *groups; /* by name; of GPUs also where it is by label */
};

static const char *const groupings[] = { "user", "tenant", "label", "gpu", "day" };

bool grouping_parse(const char *name, Grouping *by, GError **error)
{
	for (*by = 0; *by < G_N_ELEMENTS(groupings); ++*by)
		if (g_ascii_strcasecmp(name, groupings[*by]) == 0)
			return true;
	return fail(error, ERROR_INVALID, "usage goes by user, tenant, label, gpu or day, not '%s'",
		    name);
}

const char *grouping_name(Grouping by)
{
	return groupings[by];
}

static void group_free(void *data)
{
	Group *group = data;

	g_free(group->name);
	g_clear_pointer(&group->gpu, gpu_ref_free);
	g_free(group);
}

static GHashTable *groups_new(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, group_free);
}

static void amounts_add(Amounts *sum, Amounts more)
{
	sum->held += more.held;
	sum->measured += more.measured;
	sum->used += more.used;
	sum->waited += more.waited;
}

static Group *add_to_group(GHashTable *groups, const char *name, const GpuRef *gpu, Amounts amounts)
{
	Group *group = g_hash_table_lookup(groups, name ?: "");

	if (!group) {
		group = g_new(Group, 1);
		*group = (Group){ .name = g_strdup(name), .index = UNKNOWN };
		if (name && gpu)
			group->gpu = gpu_ref_new(gpu->id, gpu->pci, gpu->part_of, gpu->name);
		g_hash_table_insert(groups, group->name ?: "", group);
	}
	amounts_add(&group->amounts, amounts);
	return group;
}

Breakdown *breakdown_new(Grouping by, GArray *bounds)
{
	const Breakdown breakdown = {
		.by = by,
		.bounds = g_array_ref(bounds),
		.days = g_new0(Amounts, bounds->len - 1),
		.groups = groups_new(),
	};

	return g_memdup2(&breakdown, sizeof(breakdown));
}

void breakdown_free(Breakdown *breakdown)
{
	g_array_unref(breakdown->bounds);
	g_free(breakdown->days);
	g_hash_table_unref(breakdown->groups);
	g_free(breakdown);
}

static gint64 bound(const Breakdown *breakdown, unsigned position)
{
	return g_array_index(breakdown->bounds, gint64, position);
}

static double part_within(gint64 start, gint64 end, gint64 since, gint64 until)
{
	const double overlap = (double)MIN(end, until) - (double)MAX(start, since);

	return overlap > 0 ? overlap / ((double)end - (double)start) : 0;
}

static Amounts clip(const Stint *stint, gint64 since, gint64 until)
{
	const Amounts *all = &stint->amounts;
	const double holding = part_within(stint->granted_at, stint->ended_at, since, until),
		     waiting = part_within(stint->asked_at, stint->waited_until, since, until);

	return (Amounts){ all->held * holding, all->measured * holding, all->used * holding,
			  all->waited * waiting };
}

static void add_to_days(Breakdown *breakdown, const Stint *stint)
{
	const unsigned count = breakdown->bounds->len - 1;
	unsigned day = 0;

	/* The last day that starts no later than the stint. */
	for (unsigned leap = 1U << g_bit_storage(count); leap > 0; leap /= 2)
		if (day + leap < count && bound(breakdown, day + leap) <= stint->asked_at)
			day += leap;
	for (; day < count && bound(breakdown, day) < stint->ended_at; day++)
		amounts_add(&breakdown->days[day],
			    clip(stint, bound(breakdown, day), bound(breakdown, day + 1)));
}

void breakdown_add(Breakdown *breakdown, const Stint *stint)
{
	const Amounts amounts =
		clip(stint, bound(breakdown, 0), bound(breakdown, breakdown->bounds->len - 1));

	if ((amounts.held <= 0 && amounts.waited <= 0) ||
	    g_hash_table_size(breakdown->groups) > BREAKDOWN_MAX_ROWS)
		return;
	amounts_add(&breakdown->total, amounts);
	if (breakdown->by == BY_DAY)
		add_to_days(breakdown, stint);
	else if (breakdown->by == BY_USER)
		add_to_group(breakdown->groups, stint->user, NULL, amounts);
	else if (breakdown->by == BY_TENANT)
		add_to_group(breakdown->groups, stint->tenant, NULL, amounts);
	else
		add_to_group(breakdown->groups, stint->gpu.id, &stint->gpu, amounts);
}

static const Gpu *find_gpu(const Inventory *inventory, const GpuRef *ref)
{
	array_foreach(const Gpu, gpu, inventory->gpus)
		if (ref && !gpu->ignored && gpu_ref_is(ref, gpu))
			return gpu;
	return NULL;
}

static void add_to_labels(GHashTable *groups, const Gpu *gpu, const GPtrArray *labels,
			  Amounts amounts)
{
	bool labelled = false;

	array_foreach(const Label, label, labels) {
		if (!gpu || !texts_have(gpu->labels, label->name))
			continue;
		add_to_group(groups, label->name, NULL, amounts);
		labelled = true;
	}
	if (!labelled)
		add_to_group(groups, NULL, NULL, amounts);
}

/* From GPUs as leases have named them, to GPUs as they are now or to their labels. */
static GHashTable *regroup(const Breakdown *breakdown, const Inventory *inventory,
			   const GPtrArray *labels)
{
	g_autoptr(GList) all = g_hash_table_get_values(breakdown->groups);
	GHashTable *groups = groups_new();

	for (const GList *link = all; link; link = link->next) {
		const Group *group = link->data;
		const Gpu *gpu = find_gpu(inventory, group->gpu);

		if (breakdown->by == BY_LABEL)
			add_to_labels(groups, gpu, labels, group->amounts);
		else if (gpu)
			add_to_group(groups, gpu->id, group->gpu, group->amounts)->index =
				gpu->index;
		else
			add_to_group(groups, group->name, group->gpu, group->amounts);
	}
	return groups;
}

/* This host's GPUs in their order, then whatever has held most, and last what has no name. */
static int by_rank(const void *left, const void *right)
{
	const Group *a = left, *b = right;

	if (!a->name != !b->name)
		return a->name ? -1 : 1;
	if (a->index != b->index)
		return (guint64)a->index < (guint64)b->index ? -1 : 1;
	if (a->amounts.held != b->amounts.held)
		return a->amounts.held > b->amounts.held ? -1 : 1;
	return g_strcmp0(a->name, b->name);
}

static json_t *milliseconds(double amount)
{
	// NOLINTNEXTLINE(bugprone-incorrect-roundings): it is not negative
	return json_integer((json_int_t)(CLAMP(amount / MILLISECOND, 0, 0x1p62) + 0.5));
}

/* Takes and returns `row`. */
static json_t *with_amounts(json_t *row, Amounts amounts)
{
	const bool known = amounts.measured > 0 || amounts.held <= 0;

	json_object_set_new(row, "held-ms", milliseconds(amounts.held));
	json_object_set_new(row, "measured-ms", milliseconds(amounts.measured));
	json_object_set_new(row, "used-ms", known ? milliseconds(amounts.used) : json_null());
	json_object_set_new(row, "waited-ms", milliseconds(amounts.waited));
	return row;
}

static void append_groups(json_t *rows, GHashTable *groups, bool of_gpus)
{
	g_autoptr(GList) ranked = g_list_sort(g_hash_table_get_values(groups), by_rank);

	for (const GList *link = ranked; link; link = link->next) {
		const Group *group = link->data;
		json_t *row = json_pack("{s:o}", "name", json_text(group->name));

		if (of_gpus) {
			json_object_set_new(row, "index", json_known(group->index));
			json_object_set_new(row, "model",
					    json_text(group->gpu ? group->gpu->name : NULL));
		}
		json_array_append_new(rows, with_amounts(row, group->amounts));
	}
}

json_t *breakdown_to_json(const Breakdown *breakdown, const Inventory *inventory,
			  const GPtrArray *labels, GError **error)
{
	const Grouping by = breakdown->by;
	const unsigned last = breakdown->bounds->len - 1;

	if (g_hash_table_size(breakdown->groups) > BREAKDOWN_MAX_ROWS) {
		fail(error, ERROR_LIMIT, "a report has at most %d rows; ask for a shorter period",
		     BREAKDOWN_MAX_ROWS);
		return NULL;
	}
	g_autoptr(GHashTable) groups = by == BY_LABEL || by == BY_GPU
					       ? regroup(breakdown, inventory, labels)
					       : g_hash_table_ref(breakdown->groups);
	json_t *rows = json_array();

	append_groups(rows, groups, by == BY_GPU);
	for (unsigned day = 0; by == BY_DAY && day < last; day++)
		json_array_append_new(
			rows, with_amounts(json_pack("{s:n}", "name"), breakdown->days[day]));
	return json_pack("{s:s, s:o, s:o, s:o, s:o}", "by", grouping_name(by), "since",
			 json_text_take(moment_format(bound(breakdown, 0))), "until",
			 json_text_take(moment_format(bound(breakdown, last))), "rows", rows,
			 "total", with_amounts(json_object(), breakdown->total));
}
