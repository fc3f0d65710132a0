#include "daemon/watchdog.h"

#include "base/array.h"
#include "base/text.h"
#include "daemon/helper.h"
#include "daemon/holding.h"
#include "host/meter.h"

#define MOMENT (100 * MILLISECOND) /* in which a short job is over, and needs no meter */
#define STALE (5 * SECOND)
#define REST (1 * SECOND) /* after a meter has died */
#define KILL_GRACE (1 * SECOND)

/* NVML counts a little more for a process than MPS does when it applies the limit. */
#define MPS_SLACK (16 * MEBIBYTE)

/* A reading over the cap adds one, and one within it takes one off. */
enum { FATAL_STRIKES = 5 };

/* Each of NVIDIA's GPUs has one of its own, so that a card that hangs hides no other. */
typedef struct {
	Watchdog *watchdog;
	Child *child;
	gint64 rests_until;
	Helper helper;
} Meter;

struct Watchdog {
	Broker *broker;
	GHashTable *meters; /* the ids of its GPUs to Meter */
	json_t *read_at;    /* for the id of each of those: when it last told, or 0 */
	Watch review;
};

/* Before Volta, all that MPS's clients take is the server's. */
static bool can_meter(const Gpu *gpu, const Lease *lease)
{
	enum { VOLTA = 7 };

	return gpu->metered && !(lease->seat && gpu->compute_capability &&
				 g_ascii_strtod(gpu->compute_capability, NULL) < VOLTA);
}

bool watchdog_covers(const Watchdog *watchdog, const Lease *lease)
{
	const gint64 now = g_get_monotonic_time();
	const Inventory *inventory = watchdog->broker->pool->inventory;

	if (!lease->shares || !inventory->listed)
		return false;
	array_foreach(const Gpu, gpu, inventory->gpus) {
		const gint64 read_at = json_get_number(watchdog->read_at, gpu->id);

		if (lease_has_cap_on(lease, gpu) &&
		    (!can_meter(gpu, lease) ||
		     (read_at != UNKNOWN && (!read_at || read_at < now - STALE))))
			return false;
	}
	return true;
}

/* One that is in no lease, but has the variables of a share of this GPU, becomes part of that. */
static Holding *find_owner(const Broker *broker, const Gpu *gpu, pid_t pid, gint64 claim)
{
	Holding *around = holding_of_pid(broker, pid), *claimed = holding_by_id(broker, claim);

	if (around || !claimed || !lease_has_cap_on(holding_lease(claimed), gpu))
		return around;
	return holding_adopt(claimed, pid) ? claimed : NULL;
}

/* Sums each client once for each lease that has it. The result maps a Holding to its bytes. */
static GHashTable *add_up(const Broker *broker, const Gpu *gpu, json_t *uses)
{
	g_autoptr(GHashTable) counted =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	GHashTable *sums = g_hash_table_new_full(NULL, NULL, NULL, g_free);

	json_each(use, uses) {
		const json_int_t client = json_get_number(use, "client"),
				 bytes = json_get_number(use, "bytes");
		Holding *holding = bytes == UNKNOWN ? NULL
						    : find_owner(broker, gpu,
								 (pid_t)json_get_number(use, "pid"),
								 json_get_number(use, "lease"));

		if (!holding ||
		    !g_hash_table_add(counted, g_strdup_printf("%p %lld", holding, client)))
			continue;
		if (!g_hash_table_contains(sums, holding))
			g_hash_table_insert(sums, holding, g_new0(gint64, 1));
		*(gint64 *)g_hash_table_lookup(sums, holding) += bytes;
	}
	return sums;
}

/* May free the holding. A lease that is ending already loses the rest of its grace. */
static void judge(Holding *holding, const Gpu *gpu, gint64 used)
{
	const Lease *lease = holding_lease(holding);
	Share *share = lease_share(lease, gpu);

	share->used = used;
	if (share->memory == MEMORY_ANY || share->strikes == FATAL_STRIKES)
		return;
	if (used <= share->memory + (lease->seat ? MPS_SLACK : 0)) {
		share->strikes -= share->strikes > 0;
		return;
	}
	g_autofree char *fact = g_strdup_printf(
		"its processes used %" G_GINT64_FORMAT
		" MiB of GPU %u, and its share is %" G_GINT64_FORMAT " MiB",
		(used + MEBIBYTE - 1) / MEBIBYTE, gpu->index, share->memory / MEBIBYTE);

	if (share->strikes++ == 0)
		holding_tell(holding, "%s; it is ended if that lasts %ds", fact,
			     (int)((FATAL_STRIKES - 1) * METER_BEAT / SECOND));
	if (share->strikes < FATAL_STRIKES)
		return;
	/* Its scheduler will start the task again, and on the same GPUs. */
	if (lease->request->assignment) {
		share->strikes = 0;
		holding_note(holding, "%s, so they were killed", fact);
		holding_evict(holding);
		return;
	}
	holding_note(holding, "%s; ask for more with --memory", fact);
	holding_end(holding, END_OVER_MEMORY, KILL_GRACE, NULL);
}

static void take_reading(Watchdog *watchdog, const Gpu *gpu, json_t *uses)
{
	const Broker *broker = watchdog->broker;
	g_autoptr(GHashTable) sums = add_up(broker, gpu, uses);
	g_autoptr(GPtrArray) holdings = g_ptr_array_new();

	json_object_set_new(watchdog->read_at, gpu->id,
			    json_integer(json_is_array(uses) ? g_get_monotonic_time() : 0));
	array_foreach(const Lease, lease, pool_holders(broker->pool, gpu))
		if (lease_share(lease, gpu))
			g_ptr_array_add(holdings, holding_by_id(broker, lease->id));
	array_foreach(Holding, holding, holdings) {
		const gint64 *sum = g_hash_table_lookup(sums, holding);

		judge(holding, gpu, !json_is_array(uses) ? UNKNOWN : sum ? *sum : 0);
	}
}

static void dismiss(Meter *meter)
{
	helper_stop_listening(&meter->helper);
	g_clear_pointer(&meter->child, child_free);
}

static void meter_free(Meter *meter)
{
	dismiss(meter);
	helper_clear(&meter->helper);
	g_free(meter);
}

static void on_output(void *data)
{
	Meter *meter = data;
	Watchdog *watchdog = meter->watchdog;

	for (json_t *line; (line = child_receive(meter->child)); json_decref(line)) {
		const Gpu *gpu = inventory_gpu(watchdog->broker->pool->inventory,
					       json_get_text(line, "gpu"));

		if (gpu)
			take_reading(watchdog, gpu, json_object_get(line, "uses"));
	}
	if (!meter->child->closed)
		return;
	say("a process that reads the GPUs' memory has died");
	dismiss(meter);
	meter->rests_until = g_get_monotonic_time() + REST;
}

static void on_gone(void *meter)
{
	watchdog_review(((Meter *)meter)->watchdog);
}

/* The GPUs that have a capped share, as arrays of those that one meter reads. */
static GPtrArray *group_capped(const Pool *pool)
{
	GPtrArray *groups = array_new(g_ptr_array_unref), *others = NULL;

	array_foreach(Gpu, gpu, pool->inventory->gpus) {
		const Lease *lease = pool_holder(pool, gpu);
		const bool alone = gpu_is_from(gpu, VENDOR_NVIDIA);

		if (!lease || !gpu->metered || !lease_has_cap_on(lease, gpu))
			continue;
		GPtrArray *group = alone ? NULL : others;

		if (!group)
			g_ptr_array_add(groups, group = g_ptr_array_new());
		g_ptr_array_add(group, gpu);
		others = alone ? others : group;
	}
	return groups;
}

/* Returns false if it has to be tried again. */
static bool start_meter(Meter *meter, const GPtrArray *gpus)
{
	g_autoptr(GError) error = NULL;

	if (meter->child || meter->helper.unreaped)
		return true;
	if (g_get_monotonic_time() >= meter->rests_until)
		meter->child = child_start(meter->watchdog->broker->host, meter_run, gpus, &error);
	if (error)
		say("%s", error->message);
	if (meter->child)
		helper_adopt(&meter->helper, meter->child, on_output, on_gone, meter);
	return meter->child;
}

/* It stays until its child has been reaped, so that children never pile up. */
static gboolean retire_unless_wanted(void *name, void *data, void *wanted)
{
	Meter *meter = data;

	if (g_hash_table_contains(wanted, meter))
		return false;
	dismiss(meter);
	return !meter->helper.unreaped;
}

static void on_review(void *data)
{
	Watchdog *watchdog = data;
	g_autoptr(GPtrArray) groups = group_capped(watchdog->broker->pool);
	g_autoptr(GHashTable) wanted = g_hash_table_new(NULL, NULL);
	g_autoptr(json_t) read_at = watchdog->read_at;
	const gint64 now = g_get_monotonic_time();

	watchdog->read_at = json_object();
	array_foreach(const GPtrArray, gpus, groups) {
		g_autofree char *name = gpus_list_ids(gpus);
		Meter *meter = g_hash_table_lookup(watchdog->meters, name);

		if (!meter) {
			meter = g_memdup2(&(Meter){ watchdog }, sizeof(Meter));
			g_hash_table_insert(watchdog->meters, g_steal_pointer(&name), meter);
		}
		g_hash_table_add(wanted, meter);
		array_foreach(const Gpu, gpu, gpus)
			json_object_set_new(watchdog->read_at, gpu->id,
					    json_incref(json_object_get(read_at, gpu->id))
						    ?: json_integer(now));
		if (!start_meter(meter, gpus))
			watch_time(&watchdog->review, now + REST, on_review, watchdog);
	}
	g_hash_table_foreach_remove(watchdog->meters, retire_unless_wanted, wanted);
}

static bool has_shares(const Pool *pool)
{
	array_foreach(const Lease, lease, pool->leases)
		if (lease->shares)
			return true;
	return false;
}

void watchdog_review(Watchdog *watchdog)
{
	const gint64 soon = g_get_monotonic_time() + MOMENT;

	if ((g_hash_table_size(watchdog->meters) > 0 || has_shares(watchdog->broker->pool)) &&
	    watch_due(&watchdog->review) > soon)
		watch_time(&watchdog->review, soon, on_review, watchdog);
}

Watchdog *watchdog_new(Broker *broker)
{
	const Watchdog watchdog = { broker,
				    g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
							  (GDestroyNotify)meter_free),
				    json_object() };

	return g_memdup2(&watchdog, sizeof(watchdog));
}

void watchdog_free(Watchdog *watchdog)
{
	g_hash_table_unref(watchdog->meters);
	watch_clear(&watchdog->review);
	json_decref(watchdog->read_at);
	g_free(watchdog);
}
