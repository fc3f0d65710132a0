#include "daemon/broker.h"

#include <unistd.h>

#include "base/array.h"
#include "base/file.h"
#include "base/notify.h"
#include "base/text.h"
#include "daemon/access.h"
#include "daemon/delivery.h"
#include "daemon/health.h"
#include "daemon/interlude.h"
#include "daemon/ledger_file.h"
#include "daemon/outfit.h"
#include "daemon/sharing_state.h"
#include "daemon/waiter.h"
#include "host/cgroup.h"

static void each_holding(const Broker *broker, void (*visit)(Holding *holding))
{
	g_autoptr(GList) holdings = g_hash_table_get_values(broker->holdings);

	for (const GList *link = holdings; link; link = link->next)
		visit(link->data);
}

/* Takes the inventory. */
static void adopt(Broker *broker, Inventory *inventory)
{
	array_foreach(const char, warning, inventory->warnings)
		if (!texts_have(broker->pool->inventory->warnings, warning))
			say("%s", warning);
	pool_set_inventory(broker->pool, inventory);
	health_review(broker);
	each_holding(broker, holding_follow_nodes);
	outfit_renew_specs(broker);
}

static void on_surveyed(Inventory *inventory, void *data)
{
	Broker *broker = data;

	if (inventory && inventory->listed)
		adopt(broker, inventory);
	else if (inventory)
		inventory_free(inventory);
	waiters_serve(broker);
	broker_unpark(broker);
	waiters_await_return(broker);
	notify_ready();
}

static void on_dispatch(void *broker)
{
	waiters_serve(broker);
}

void broker_changed(Broker *broker)
{
	const bool waited_for = queue_length(broker->queue) > 0;

	if (waited_for)
		watch_time(&broker->dispatch, 0, on_dispatch, broker);
	if (waited_for && inventory_has_silent_gpu(broker->pool->inventory))
		survey_recheck(broker->survey, false);
	survey_set_vigilant(broker->survey, !broker_is_idle(broker) ||
						    bulletin_has_readers(broker->bulletin) ||
						    gate_is_wanted(broker->gate));
	archivist_review(broker->archivist);
	bulletin_review(broker->bulletin);
	sentry_review(broker->sentry);
	gauges_review(broker->gauges);
	watchdog_review(broker->watchdog);
	lookout_review(broker->lookout);
	broker_note_activity(broker);
}

void broker_catch_up(Broker *broker)
{
	each_holding(broker, holding_settle);
}

static void review(Broker *broker, bool new_policy)
{
	marks_apply(broker->marks, broker->pool->inventory);
	policy_apply(broker->policy, broker->pool->inventory);
	array_foreach(Gpu, gpu, broker->pool->inventory->gpus)
		bulletin_apply_mps(broker->bulletin, gpu);
	strays_review(broker->strays);
	lookout_follow_nodes(broker->lookout);
	precincts_review(broker->precincts);
	supervisor_shelter(broker->supervisor);
	gate_review(broker->gate, new_policy);
	sharing_inspect(broker);
	waiters_review(broker, new_policy);
	broker_changed(broker);
}

void broker_review(Broker *broker)
{
	review(broker, false);
}

static bool load_policy(Broker *broker, GError **error)
{
	Policy *policy = policy_file_load(broker->policy_file, broker->host, NULL, error);

	if (!policy)
		return false;
	/* More likely a full disk or an editor at work than a wish to open the host to everyone. */
	if (!policy->written && broker->policy && broker->policy->tenants) {
		policy_free(policy);
		return fail(
			error, ERROR_FAILED,
			"%s is empty or missing; to let every user lease every GPU, write 'version: 1' in it",
			broker->policy_file->path);
	}
	array_foreach(const char, warning, policy->warnings)
		say("warning: %s", warning);
	broker->policy = policy;
	return true;
}

bool broker_reload(Broker *broker, GError **error)
{
	Policy *old = broker->policy;

	people_forget(broker->people);
	if (!load_policy(broker, error))
		return fail_within(error, "the old policy stays in force");
	review(broker, true);
	policy_free(old);
	survey_renew(broker->survey);
	say("reloaded %s", broker->policy_file->path);
	return true;
}

json_t *broker_show_lease(const Broker *broker, const Lease *lease, uid_t viewer, bool fenced)
{
	const gint64 idleness = census_idleness(broker->census, lease);
	json_t *json = lease_to_json(lease, viewer,
				     (Guards){ watchdog_covers(broker->watchdog, lease), fenced },
				     now_read());

	json_each(gpu, json_object_get(json, "gpus"))
		if (json_get_number(gpu, "memory-used-bytes") == UNKNOWN)
			json_object_set_new(gpu, "memory-used-bytes",
					    json_known(census_memory(broker->census, lease,
								     json_get_text(gpu, "id"))));
	json_object_set_new(json, "idle-ms",
			    json_known(idleness == UNKNOWN ? UNKNOWN : idleness / MILLISECOND));
	return json;
}

void broker_note_activity(const Broker *broker)
{
	if (broker->on_activity)
		broker->on_activity(broker->activity_data);
}

bool broker_is_idle(const Broker *broker)
{
	return broker->pool->leases->len == 0 && g_hash_table_size(broker->waiters) == 0;
}

static void prepare_confinement(Broker *broker)
{
	g_autoptr(GError) error = NULL;

	if (geteuid() != 0) {
		broker->unconfined = g_strdup("the daemon runs without root, for one user");
		return;
	}
	broker->hierarchy_fd = cgroup_open_hierarchy(&error);
	if (broker->hierarchy_fd >= 0)
		broker->filters = device_filters_new(&error);
	if (error)
		broker->unconfined = g_strdup(error->message);
}

static bool recover(Broker *broker, GError **error)
{
	g_autoptr(GPtrArray) leases = ledger_open_leases(broker->ledger, error);
	g_autoptr(GPtrArray) waiters = leases ? ledger_waiters(broker->ledger, error) : NULL;

	if (!waiters || !(broker->marks = ledger_marks(broker->ledger, error)))
		return false;
	array_foreach(Entry, entry, leases)
		if (!holding_restore(broker, entry, error))
			return false;
	array_foreach(Entry, entry, waiters)
		waiter_restore(broker, entry);
	broker_catch_up(broker);
	access_withdraw(broker, NULL, NULL);
	supervisor_sweep(broker->supervisor);
	sweeper_expect(broker->sweeper);
	roll_call_start(broker->roll_call, true);
	return true;
}

static Broker *start(const BrokerSetup *setup, GError **error)
{
	g_autoptr(Broker) broker = g_new(Broker, 1);

	*broker = (Broker){
		.host = setup->host,
		.socket_path = setup->socket_path,
		.policy_file = setup->policy_file,
		.pool = pool_new(),
		.people = people_new(),
		.hierarchy_fd = -1,
		.holdings = g_hash_table_new(g_int64_hash, g_int64_equal),
		.jobs_per_user = tally_new("running jobs"),
		.waiters = g_hash_table_new(request_hash, request_equal),
	};
	broker->survey = survey_new(setup->host, &broker->policy, on_surveyed, broker);
	broker->archivist = archivist_new(broker);
	broker->sentry = sentry_new(broker, &setup->application_xids);
	broker->supervisor = supervisor_new(broker, setup->mps_dir);
	broker->watchdog = watchdog_new(broker);
	broker->sweeper = sweeper_new(broker);
	broker->gauges = gauges_new(broker);
	broker->lookout = lookout_new(broker);
	broker->census = census_new(broker);
	broker->strays = strays_new(broker);
	broker->idlers = idlers_new(broker);
	broker->gate = gate_new(broker);
	broker->precincts = precincts_new(broker);
	broker->journal = journal_new();
	broker->bulletin = bulletin_new(broker);
	broker->roll_call = roll_call_new(broker);
	broker->slurm_refusals = json_object();
	if (!load_policy(broker, error))
		return NULL;
	broker->queue = queue_new(broker->pool, broker->policy);
	prepare_confinement(broker);
	broker->ledger = ledger_file_open(broker, setup->state_dir, error);
	if (!broker->ledger || !recover(broker, error))
		return NULL;
	gate_review(broker->gate, true);
	survey_renew(broker->survey);
	return g_steal_pointer(&broker);
}

/* Damage shows only as the ledger is read, and the second start deals with it. */
Broker *broker_new(const BrokerSetup *setup, GError **error)
{
	const bool known = ledger_file_is_damaged(setup->state_dir);
	Broker *broker = start(setup, error);

	if (broker || known || !ledger_file_is_damaged(setup->state_dir))
		return broker;
	g_clear_error(error);
	return start(setup, error);
}

void broker_free(Broker *broker)
{
	broker_drop_parked(broker);
	deliveries_drop(broker);
	interlude_end(broker, NULL);
	supervisor_free(broker->supervisor);
	watchdog_free(broker->watchdog);
	sweeper_free(broker->sweeper);
	gauges_free(broker->gauges);
	lookout_free(broker->lookout);
	census_free(broker->census);
	strays_free(broker->strays);
	idlers_free(broker->idlers);
	precincts_free(broker->precincts);
	gate_free(broker->gate);
	journal_free(broker->journal);
	roll_call_free(broker->roll_call);
	json_decref(broker->slurm_refusals);
	g_list_free_full(g_hash_table_get_values(broker->waiters), (GDestroyNotify)waiter_free);
	g_list_free_full(g_hash_table_get_values(broker->holdings), (GDestroyNotify)holding_free);
	g_hash_table_unref(broker->waiters);
	g_hash_table_unref(broker->holdings);
	tally_free(broker->jobs_per_user);
	watch_clear(&broker->dispatch);
	survey_free(broker->survey);
	archivist_free(broker->archivist);
	sentry_free(broker->sentry);
	g_clear_pointer(&broker->marks, g_ptr_array_unref);
	people_free(broker->people);
	watch_clear(&broker->hold_timer);
	g_clear_pointer(&broker->queue, queue_free);
	bulletin_free(broker->bulletin);
	g_clear_pointer(&broker->policy, policy_free);
	pool_free(broker->pool);
	g_clear_pointer(&broker->ledger, ledger_close);
	g_clear_pointer(&broker->filters, device_filters_free);
	close_fd(&broker->hierarchy_fd);
	g_free(broker->unconfined);
	g_free(broker);
}
