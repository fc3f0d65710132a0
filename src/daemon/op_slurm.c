/* The operations of Slurm's hooks. Slurm has decided by then, and the ledger records it. */
#include "base/array.h"
#include "base/text.h"
#include "core/grant.h"
#include "core/portion.h"
#include "daemon/assign.h"
#include "daemon/delivery.h"
#include "daemon/op.h"
#include "daemon/sharing_state.h"
#include "host/node_owner.h"
#include "wire/protocol.h"

#define DEED "speak for Slurm"

enum { MAX_REFUSALS = 1024 };

static bool is_of_job(const Lease *lease, const char *job)
{
	return lease->request->holder == HOLDER_SLURM &&
	       text_same(json_get_text(lease->request->assignment->task, "job"), job);
}

static Holding *find_job(const Broker *broker, const char *job)
{
	array_foreach(const Lease, lease, broker->pool->leases)
		if (is_of_job(lease, job) && !lease->end_reason)
			return holding_by_id(broker, lease->id);
	return NULL;
}

/* A job's shards or MPS percentages, and how many each GPU has; 0 where it is not told. */
typedef struct {
	int shards, percent, out_of;
} Fraction;

/* A share has the same part of the memory. */
static void add_share(Request *request, const Gpu *gpu, Fraction fraction)
{
	const bool by_mps = fraction.percent > 0;
	const double own =
		by_mps ? fraction.percent : MAX(fraction.shards / (int)request->count, 1);
	const double usual = by_mps ? 100 : gpu->max_leases;
	const double part = MIN(own / (fraction.out_of > 0 ? fraction.out_of : usual), 1);
	const gint64 whole = sharing_memory(gpu), cost = share_cost(0, gpu->sharing == SHARING_MPS);
	const gint64 size =
		whole == UNKNOWN
			? MEMORY_ANY
			: MAX(((gint64)((double)whole * part) - cost) / MEBIBYTE, 1) * MEBIBYTE;

	request->compute = MAX((unsigned)(part * 100 + 1e-6), 1);
	g_array_append_val(request->memory, size);
}

static bool read_gpus(const Broker *broker, json_t *gpus, Fraction fraction, Request *request,
		      GError **error)
{
	const int count = (int)json_array_size(gpus);

	request->shared = fraction.shards > 0 || fraction.percent > 0;
	request->count = count;
	json_each(files, gpus) {
		g_autoptr(json_t) holder = json_pack("{s:O}", "files", files);
		g_autoptr(GPtrArray) paths = json_get_texts(holder, "files");
		const Gpu *gpu = node_owner_of(broker->host, broker->pool->inventory, paths);

		if (!gpu || texts_have(request->assignment->gpus, gpu->id))
			return fail(
				error, ERROR_IMPOSSIBLE,
				"gres.conf does not fit this host; see 'gpuward export gres --check'");
		g_ptr_array_add(request->assignment->gpus, g_strdup(gpu->id));
		if (request->shared && gpu_is_shareable(gpu))
			add_share(request, gpu, fraction);
	}
	return count > 0 ||
	       fail(error, ERROR_INVALID, "'gpus' is a list with the files of each GPU");
}

/* Slurm gives out no GPU that one of its jobs has, so their Epilog has been missed. */
static GPtrArray *list_stale(const Broker *broker, const Request *request, const char *job)
{
	GPtrArray *stale = g_ptr_array_new();

	array_foreach(Lease, lease, broker->pool->leases) {
		bool in_the_way = false;

		array_foreach(const GpuRef, gpu, lease->gpus)
			in_the_way |= texts_have(request->assignment->gpus, gpu->id) &&
				      !(request->shared && lease->shares);
		if (is_of_job(lease, job) || (lease->request->holder == HOLDER_SLURM && in_the_way))
			g_ptr_array_add(stale, lease);
	}
	return stale;
}

/*
 * A job with no lease may go on, unless something is in its way. Its Prolog must not fail, so its
 * tasks do.
 */
static void note_refusal(const Broker *broker, const char *job, const GPtrArray *ids,
			 const GError *error)
{
	say("Slurm's job %s has no lease: %s", job, error->message);
	if (json_object_size(broker->slurm_refusals) >= MAX_REFUSALS)
		json_object_clear(broker->slurm_refusals);
	if (error_is(error, ERROR_BUSY))
		json_object_set_new(broker->slurm_refusals, job, json_text(error->message));
	array_foreach(const Gpu, gpu, broker->pool->inventory->gpus)
		array_foreach(const Lease, lease, pool_holders(broker->pool, gpu))
			if (texts_have(ids, gpu->id) && lease->request->holder != HOLDER_SLURM)
				json_object_set_new(
					broker->slurm_refusals, job,
					json_sprintf(
						"Slurm has given this job GPU %u, which lease " LEASE_ID
						" has; the policy should delegate it to slurm",
						gpu->index, lease->id));
}

bool op_prolog(Broker *broker, Connection *connection, GError **error)
{
	json_t *gpus = NULL, *uid_value = NULL, *squeue = NULL, *conf = NULL;
	const char *job = NULL, *node = NULL;
	g_autoptr(Request) request = request_new();
	Fraction fraction = { 0 };
	uid_t uid = 0;

	if (!DECODE(connection, error, "s:s, s:o, s:o, s:s, s?o, s?o, s?i, s?i, s?i", "job", &job,
		    "gpus", &gpus, "uid", &uid_value, "node", &node, "squeue", &squeue, "conf",
		    &conf, "shards", &fraction.shards, "percent", &fraction.percent, "out-of",
		    &fraction.out_of) ||
	    !op_check_administrator(connection, DEED, error) ||
	    !op_read_uid(uid_value, "uid", &uid, error))
		return false;
	g_autoptr(json_t) packed =
		json_pack("{s:{s:s}, s:{s:s, s:O?, s:O?}}", "task", "job", job, "inquiry", "node",
			  node, "squeue", squeue, "conf", conf);

	precincts_check_caller(broker->precincts, HOLDER_SLURM, connection);
	request->holder = HOLDER_SLURM;
	request->assignment = assignment_unpack(packed);
	request->asker = op_identify(broker, connection);
	request->user = people_by_uid(broker->people, uid, false);
	person_free(request->assignment->runner);
	request->assignment->runner = person_copy(request->user);
	request->assignment->running = true;
	request->command = g_strdup_printf("job-%.32s", job);
	request->token = protocol_token();
	request->asked_at = g_get_real_time();
	sharing_refresh(broker);
	broker_catch_up(broker);
	if (!read_gpus(broker, gpus, fraction, request, error))
		return false;
	g_autoptr(GPtrArray) stale = list_stale(broker, request, job);
	g_autoptr(GPtrArray) gpu_ids = g_ptr_array_ref(request->assignment->gpus);

	json_object_del(broker->slurm_refusals, job);
	Holding *holding = assign(broker, g_steal_pointer(&request), stale, error);

	if (!holding) {
		note_refusal(broker, job, gpu_ids, *error);
		return false;
	}
	roll_call_start(broker->roll_call, false);
	delivery_start(broker, holding, DELIVER_NEW_LEASE, connection, NULL);
	return true;
}

bool op_epilog(Broker *broker, Connection *connection, GError **error)
{
	const char *job = NULL;

	if (!DECODE(connection, error, "s:s", "job", &job) ||
	    !op_check_administrator(connection, DEED, error))
		return false;
	Holding *holding = find_job(broker, job);

	json_object_del(broker->slurm_refusals, job);
	if (holding)
		holding_end(holding, END_FINISHED, 0, connection);
	else
		connection_answer(connection, json_object());
	return true;
}

/* A step may have fewer GPUs than its job. One that has none gets nothing. */
static json_t *describe_step(const Broker *broker, const Lease *lease, json_t *open)
{
	const Inventory *inventory = broker->pool->inventory;
	g_autoptr(GPtrArray) own = g_ptr_array_new();
	Lease step = *lease;
	bool confined = true;

	array_foreach(const Gpu, gpu, inventory->gpus) {
		array_foreach(GpuRef, ref, lease->gpus)
			if (gpu_ref_is(ref, gpu) && gpu_computes_with(gpu, open))
				g_ptr_array_add(own, ref);
		confined &=
			gpu->ignored || lease_covers(lease, gpu) || !gpu_computes_with(gpu, open);
	}
	step.gpus = lease->shares ? lease->gpus : own;
	g_autoptr(Grant) grant = own->len > 0 ? grant_new(&step, inventory, confined) : NULL;

	return grant ? grant_to_json(grant) : json_object();
}

bool op_task(Broker *broker, Connection *connection, GError **error)
{
	const char *job = NULL;
	json_t *open = NULL;

	if (!DECODE(connection, error, "s:s, s:o", "job", &job, "open", &open))
		return false;
	const Holding *holding = find_job(broker, job);
	const Lease *lease = holding ? holding_lease(holding) : NULL;
	const char *refusal = json_get_text(broker->slurm_refusals, job);

	if (lease && request_belongs_to(lease->request, connection_uid(connection)))
		connection_answer(connection, describe_step(broker, lease, open));
	else
		connection_answer(connection, json_pack("{s:o}", "refusal", json_text(refusal)));
	return true;
}
