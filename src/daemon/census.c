#include "daemon/census.h"

#include "base/array.h"
#include "daemon/holding.h"

#define SAVE_EVERY (5 * G_TIME_SPAN_MINUTE) /* of a lease's effort */

struct Census {
	Broker *broker;
	GHashTable *counts; /* a GPU's id to Count */
};

typedef struct {
	gint64 at;
	GPtrArray *occupants; /* NULL if the driver does not tell */
} Count;

Occupant *occupant_copy(const Occupant *occupant)
{
	Occupant *copy = g_memdup2(occupant, sizeof(*occupant));

	copy->user = person_copy(occupant->user);
	copy->command = g_strdup(occupant->command);
	return copy;
}

void occupant_free(Occupant *occupant)
{
	person_free(occupant->user);
	g_free(occupant->command);
	g_free(occupant);
}

json_t *occupant_to_json(const Occupant *occupant)
{
	return json_pack("{s:i, s:I, s:o, s:o, s:o}", "pid", occupant->id.pid, "uid",
			 (json_int_t)occupant->user->uid, "user", json_text(occupant->user->name),
			 "command", json_text(occupant->command), "memory-bytes",
			 json_known(occupant->bytes));
}

static void count_free(Count *count)
{
	g_clear_pointer(&count->occupants, g_ptr_array_unref);
	g_free(count);
}

Census *census_new(Broker *broker)
{
	const Census census = { broker, g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
							      (GDestroyNotify)count_free) };

	return g_memdup2(&census, sizeof(census));
}

void census_free(Census *census)
{
	g_hash_table_unref(census->counts);
	g_free(census);
}

static bool is_mps_server(const Broker *broker, const Process *process)
{
	g_autoptr(Process) parent = process_parent(process);

	return parent && (supervisor_follows(broker->supervisor, parent->id.pid) ||
			  process_is_mps_server(process));
}

static bool has_any_lease(const Broker *broker, const Caller *caller, gint64 claim)
{
	array_foreach(const Gpu, gpu, broker->pool->inventory->gpus)
		if (holding_of_occupant(broker, gpu, caller, claim))
			return true;
	return false;
}

static Occupant *identify(const Broker *broker, const Gpu *gpu, const json_t *use)
{
	g_autoptr(Caller) caller = caller_of_pid(broker, (pid_t)json_get_number(use, "pid"));
	const uid_t uid = caller ? process_uid(caller->process) : NO_ACCOUNT;

	if (uid == NO_ACCOUNT || !process_is_alive(caller->process))
		return NULL;
	const Holding *holding =
		holding_of_occupant(broker, gpu, caller, json_get_number(use, "lease"));
	const Occupant occupant = {
		.id = caller->process->id,
		.user = people_by_uid(broker->people, uid, false),
		.command = process_name(caller->process),
		.bytes = UNKNOWN,
		.work = UNKNOWN,
		.lease = holding ? holding_lease(holding)->id : 0,
		.stray = !holding && !is_mps_server(broker, caller->process),
		/* A runtime opens every card that it can, to list them. */
		.visiting =
			!holding && has_any_lease(broker, caller, json_get_number(use, "lease")),
		.proven = !json_get_flag(use, "unproven"),
	};

	return g_memdup2(&occupant, sizeof(occupant));
}

static void add_known(gint64 *sum, gint64 value)
{
	if (value != UNKNOWN && __builtin_add_overflow(MAX(*sum, 0), value, sum))
		*sum &= G_MAXINT64;
}

/* One for each process. Memory that several have in common is the first one's. */
static GPtrArray *list_occupants(const Broker *broker, const Gpu *gpu, json_t *uses)
{
	g_autoptr(GHashTable) by_pid = g_hash_table_new(NULL, NULL),
			      clients = g_hash_table_new(NULL, NULL);
	GPtrArray *occupants = array_new(occupant_free);

	json_each(use, uses) {
		void *pid = GINT_TO_POINTER(json_get_number(use, "pid"));
		Occupant *occupant = g_hash_table_lookup(by_pid, pid) ?: identify(broker, gpu, use);
		const bool first =
			g_hash_table_add(clients, GSIZE_TO_POINTER(json_get_number(use, "client")));
		const gint64 bytes = json_get_number(use, "bytes");

		if (!occupant)
			continue;
		if (g_hash_table_insert(by_pid, pid, occupant))
			g_ptr_array_add(occupants, occupant);
		add_known(&occupant->bytes, first ? bytes : MIN(bytes, 0));
		add_known(&occupant->work, json_get_number(use, "work"));
	}
	/* Such as logind, which holds a seat's card open, and uses none of it. */
	array_foreach(Occupant, occupant, occupants)
		occupant->stray &=
			occupant->bytes > 0 ||
			!(occupant->visiting || policy_exempts(broker->policy, occupant->user));
	return occupants;
}

typedef struct {
	gint64 processes, pids, bytes, work;
	bool accompanied;
} Sums;

static Sums add_up(const Count *count, const Lease *lease)
{
	if (!count || !count->occupants)
		return (Sums){ UNKNOWN, 0, UNKNOWN, UNKNOWN };
	Sums sums = { .bytes = UNKNOWN, .work = UNKNOWN };

	array_foreach(const Occupant, occupant, count->occupants) {
		sums.accompanied |= occupant->lease && occupant->lease != lease->id;
		if (occupant->lease != lease->id)
			continue;
		sums.processes++;
		sums.pids += occupant->id.pid;
		add_known(&sums.bytes, occupant->bytes);
		add_known(&sums.work, occupant->work);
	}
	sums.bytes = sums.processes ? sums.bytes : 0;
	return sums;
}

static gint64 read_load(const json_t *readings)
{
	const gint64 load = json_get_number(readings, "busy-percent");
	const gint64 video = MAX(json_get_number(readings, "encoder-percent"),
				 json_get_number(readings, "decoder-percent"));

	return load == UNKNOWN ? UNKNOWN : MAX(load, video);
}

/* `old` may be NULL. AMD's counts can leave out the work that ROCm gives a GPU. */
static void note_activity(Holding *holding, const Gpu *gpu, const Count *old, const Count *new,
			  gint64 load)
{
	Lease *lease = holding_lease(holding);
	const Sums before = add_up(old, lease), now = add_up(new, lease);
	const gint64 age = MAX(g_get_real_time() - lease->granted_at, 0),
		     last = lease->activity.read_at;
	const Sighting sighting = {
		.at = new->at,
		.span = MIN(old ? new->at - old->at : FOREVER, age),
		.load = load,
		.processes = now.processes,
		.shared = lease->shares,
		.accompanied = now.accompanied,
		.counted = now.work != UNKNOWN && !gpu_is_from(gpu, VENDOR_AMD),
		.worked = now.work != before.work,
		.changed = now.pids != before.pids || now.bytes != before.bytes,
	};

	activity_note(&lease->activity, &lease->effort, &sighting);
	if (last && last / SAVE_EVERY != new->at / SAVE_EVERY)
		holding_save(holding, NULL);
}

static gboolean is_old(void *id, void *count, void *now)
{
	return *(gint64 *)now > ((Count *)count)->at + ACTIVITY_MAX_GAP;
}

void census_take(Census *census, const Gpu *gpu, const json_t *readings, json_t *uses)
{
	Broker *broker = census->broker;
	const Count *old = g_hash_table_lookup(census->counts, gpu->id);
	Count *count = g_new(Count, 1);

	*count = (Count){ g_get_monotonic_time(), uses ? list_occupants(broker, gpu, uses) : NULL };
	array_foreach(const Lease, lease, pool_holders(broker->pool, gpu))
		note_activity(holding_by_id(broker, lease->id), gpu, old, count,
			      read_load(readings));
	if (!old)
		g_hash_table_foreach_remove(census->counts, is_old, &count->at);
	g_hash_table_insert(census->counts, g_strdup(gpu->id), count);
	if (count->occupants)
		strays_note(broker->strays, gpu, count->occupants);
	idlers_review(broker->idlers);
}

static const Count *find_count(const Census *census, const char *gpu, gint64 age)
{
	const Count *count = g_hash_table_lookup(census->counts, gpu);

	return count && g_get_monotonic_time() < count->at + age ? count : NULL;
}

json_t *census_show(const Census *census, const Gpu *gpu)
{
	const Count *count = find_count(census, gpu->id, GAUGES_STALE);

	if (!count || !count->occupants)
		return json_null();
	json_t *processes = json_array();

	array_foreach(const Occupant, occupant, count->occupants) {
		json_t *json = occupant_to_json(occupant);

		json_object_set_new(json, "lease",
				    occupant->lease ? json_sprintf(LEASE_ID, occupant->lease)
						    : json_null());
		json_array_append_new(processes, json);
	}
	return processes;
}

gint64 census_memory(const Census *census, const Lease *lease, const char *gpu)
{
	return add_up(find_count(census, gpu, GAUGES_STALE), lease).bytes;
}

gint64 census_idleness(const Census *census, const Lease *lease)
{
	array_foreach(const GpuRef, gpu, lease->gpus)
		if (!find_count(census, gpu->id, ACTIVITY_MAX_GAP))
			return UNKNOWN;
	return lease->activity.read_at ? activity_idleness(&lease->activity, g_get_monotonic_time())
				       : 0;
}
