#include "daemon/watchdog.h"

#include "base/array.h"
#include "base/text.h"
#include "daemon/helper.h"
#include "daemon/holding.h"
#include "host/meter.h"

#define MOMENT (100 * MILLISECOND) /* in which a short job is over, and needs no meter */
#define STALE (5 * SECOND)
#define KILL_GRACE (1 * SECOND)

/* NVML counts a little more for a process than MPS does when it applies the limit. */
#define MPS_SLACK (16 * MEBIBYTE)

/* A reading over the cap adds one, and one within it takes one off. */
enum { FATAL_STRIKES = 5 };

struct Watchdog {
	Broker *broker;
	Child *child;
	json_t *read_at; /* for the id of each GPU that the child has: when it last told, or 0 */
	gint64 rests_until;
	Helper helper;
	Watch review;
};

static bool has_cap_on(const Lease *lease, const Gpu *gpu)
{
	const Share *share = lease_share(lease, gpu);

	return share && share->memory != MEMORY_ANY;
}

bool watchdog_covers(const Watchdog *watchdog, const Lease *lease)
{
	const gint64 now = g_get_monotonic_time();
	const Inventory *inventory = watchdog->broker->pool->inventory;

	if (!lease->shares || !inventory->listed)
		return false;
	array_foreach(const Gpu, gpu, inventory->gpus) {
		const gint64 read_at = json_get_number(watchdog->read_at, gpu->id);

		if (has_cap_on(lease, gpu) &&
		    (!gpu->metered || (read_at != UNKNOWN && (!read_at || read_at < now - STALE))))
			return false;
	}
	return true;
}

/* Sums each client once for each lease that has it. The result maps a Holding to its bytes. */
static GHashTable *add_up(const Broker *broker, json_t *uses)
{
	g_autoptr(GHashTable) counted =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	GHashTable *sums = g_hash_table_new_full(NULL, NULL, NULL, g_free);

	json_each(use, uses) {
		json_int_t pid = 0, client = 0, bytes = 0;

		json_unpack(use, "[I, I, I]", &pid, &client, &bytes);
		Holding *holding = holding_of_pid(broker, (pid_t)pid);

		if (!holding ||
		    !g_hash_table_add(counted, g_strdup_printf("%p %lld", holding, client)))
			continue;
		if (!g_hash_table_contains(sums, holding))
			g_hash_table_insert(sums, holding, g_new0(gint64, 1));
		*(gint64 *)g_hash_table_lookup(sums, holding) += bytes;
	}
	return sums;
}

/* May free the holding. */
static void judge(Holding *holding, const Gpu *gpu, gint64 used)
{
	const Lease *lease = holding_lease(holding);
	Share *share = lease_share(lease, gpu);

	share->used = used;
	if (share->memory == MEMORY_ANY || lease->end_reason)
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
	holding_note(holding, "%s; ask for more with --memory", fact);
	holding_end(holding, END_OVER_MEMORY, KILL_GRACE, NULL);
}

static void take_reading(Watchdog *watchdog, const Gpu *gpu, json_t *uses)
{
	const Broker *broker = watchdog->broker;
	g_autoptr(GHashTable) sums = add_up(broker, uses);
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

static void dismiss(Watchdog *watchdog)
{
	helper_stop_listening(&watchdog->helper);
	g_clear_pointer(&watchdog->child, child_free);
}

static void on_output(void *data)
{
	Watchdog *watchdog = data;

	for (json_t *line; (line = child_receive(watchdog->child)); json_decref(line))
		array_foreach(const Gpu, gpu, watchdog->broker->pool->inventory->gpus)
			if (text_same(gpu->id, json_get_text(line, "gpu")))
				take_reading(watchdog, gpu, json_object_get(line, "uses"));
	if (!watchdog->child->closed)
		return;
	say("the process that reads the GPUs' memory has died");
	dismiss(watchdog);
	watchdog->rests_until = g_get_monotonic_time() + STALE;
}

static void on_gone(void *watchdog)
{
	watchdog_review(watchdog);
}

static GPtrArray *list_capped(const Pool *pool)
{
	GPtrArray *gpus = g_ptr_array_new();

	array_foreach(Gpu, gpu, pool->inventory->gpus) {
		const Lease *lease = pool_holder(pool, gpu);

		if (lease && gpu->metered && has_cap_on(lease, gpu))
			g_ptr_array_add(gpus, gpu);
	}
	return gpus;
}

/* Keeps the entries of just these GPUs, and returns true if that changed anything. */
static bool keep_track_of(Watchdog *watchdog, const GPtrArray *gpus)
{
	g_autoptr(json_t) old = watchdog->read_at;

	watchdog->read_at = json_object();
	array_foreach(const Gpu, gpu, gpus)
		json_object_set_new(watchdog->read_at, gpu->id,
				    json_incref(json_object_get(old, gpu->id))
					    ?: json_integer(g_get_monotonic_time()));
	return !json_equal(old, watchdog->read_at);
}

static void on_review(void *data)
{
	Watchdog *watchdog = data;
	g_autoptr(GPtrArray) gpus = list_capped(watchdog->broker->pool);
	g_autoptr(GError) error = NULL;

	if (keep_track_of(watchdog, gpus))
		dismiss(watchdog);
	if (gpus->len == 0 || watchdog->child || watchdog->helper.unreaped)
		return;
	if (g_get_monotonic_time() >= watchdog->rests_until)
		watchdog->child = child_start(watchdog->broker->host, meter_run, gpus, &error);
	if (error)
		say("%s", error->message);
	if (watchdog->child)
		helper_adopt(&watchdog->helper, watchdog->child, on_output, on_gone, watchdog);
	else
		watch_time(&watchdog->review, g_get_monotonic_time() + SECOND, on_review, watchdog);
}

void watchdog_review(Watchdog *watchdog)
{
	const gint64 soon = g_get_monotonic_time() + MOMENT;

	if (watch_due(&watchdog->review) > soon)
		watch_time(&watchdog->review, soon, on_review, watchdog);
}

Watchdog *watchdog_new(Broker *broker)
{
	return g_memdup2(&(Watchdog){ broker, .read_at = json_object() }, sizeof(Watchdog));
}

void watchdog_free(Watchdog *watchdog)
{
	dismiss(watchdog);
	helper_clear(&watchdog->helper);
	watch_clear(&watchdog->review);
	json_decref(watchdog->read_at);
	g_free(watchdog);
}
