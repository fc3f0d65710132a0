#include "nomad/clerk.h"

#include <malloc.h>
#include <stdio.h>

#include "base/array.h"
#include "base/text.h"
#include "nomad/api.h"
#include "nomad/reservation.h"
#include "nomad/survivors.h"
#include "wire/client.h"

#define RETRY (1 * SECOND)
#define REST (100 * MILLISECOND)  /* between two lists of a busy node */
#define STARTING_UP (30 * SECOND) /* an agent starts its plugins before its API */
#define LAUNCH (20 * SECOND)	  /* for a driver to make a task's first process */

#define HANDOVER (5 * G_TIME_SPAN_MINUTE) /* at most, for the last task to end */

/* Seconds between looks at the allocations, besides their changes: Nomad tells of no purge. */
enum { WHILE_ENDING = 1, WHILE_LEASED = 10, WHILE_IDLE = 60 };

struct Clerk {
	const Config *config;
	GMutex turn; /* guards the rest */
	Api *api;
	GPtrArray *claims;     /* NULL until the API has answered */
	unsigned reservations; /* so far; each has fetched claims of its own */
	int wait;
	GHashTable *warned; /* of tasks that cannot have a lease */
	json_t *launches;   /* a lease's id to when its task can no longer appear; 0 once it has */
};

#define TAKE_TURN(clerk) \
	G_GNUC_UNUSED g_autoptr(GMutexLocker) turn = g_mutex_locker_new(&(clerk)->turn)

void log_warning(const char *format, ...)
{
	g_autofree char *text = FORMAT_ARGUMENTS(format), *printable = text_printable(text);

	fprintf(stderr, "[WARN] %s\n", printable);
}

/* Takes the message. */
static json_t *ask(json_t *message, gint64 slowness, GError **error)
{
	g_autoptr(json_t) taken = message;

	return client_call(&(Call){ .message = taken, .slowness = slowness }, error);
}

json_t *clerk_get_offers(const Config *config, const char *seen, GError **error)
{
	json_t *message = protocol_message("offers");

	json_object_update_new(message, json_pack("{s:s*, s:I, s:o*}", "seen", seen, "patience-ms",
						  (json_int_t)(config->period / MILLISECOND), "mps",
						  json_deep_copy(config->mps)));
	return ask(message, config->period, error);
}

/* If it fails, it is tried again at the next change. */
static void tell(const char *operation, const json_t *lease, const json_t *task)
{
	json_t *message = protocol_message(operation);

	json_object_update_new(message,
			       json_pack("{s:s, s:o*}", "lease", json_get_text(lease, "id"), "task",
					 json_deep_copy(task)));
	json_decref(ask(message, 0, NULL));
}

/* An allocation that is not listed has been collected, unless our token is blind to it. */
static bool is_collected(const Clerk *clerk, const json_t *task)
{
	g_autoptr(json_t) visible = api_namespaces(clerk->api, NULL);

	return json_has_text(visible, json_get_text(task, "namespace"));
}

/*
 * Of a task that is not listed. If its driver is starting it, Nomad lets that finish, and only then
 * kills it.
 */
static bool may_still_run(const Clerk *clerk, const json_t *lease)
{
	const json_t *task = json_object_get(lease, "task");
	const char *id = json_get_text(lease, "id");
	const gint64 now = g_get_monotonic_time();
	const bool runs = survivors_exist(task);

	if (json_get_text(task, "allocation") && (runs || !json_object_get(clerk->launches, id)))
		json_object_set_new(clerk->launches, id, json_integer(runs ? 0 : now + LAUNCH));
	return runs || now < json_get_number(clerk->launches, id);
}

/* Forgets the leases that have ended, and notes the tasks that have started. */
static void review_launches(Clerk *clerk, json_t *leases)
{
	g_autoptr(json_t) old = clerk->launches;

	clerk->launches = json_object();
	json_each(lease, leases) {
		const Claim *claim = claims_of_task(clerk->claims, json_object_get(lease, "task"));
		const char *id = json_get_text(lease, "id");

		if (claim && claim->running)
			json_object_set_new(clerk->launches, id, json_integer(0));
		else if (!claim && json_object_get(old, id))
			json_object_set(clerk->launches, id, json_object_get(old, id));
	}
}

/*
 * A lease whose devices have gone to its successor stays for that, so that no waiter comes between.
 */
static void review_lease(Clerk *clerk, const json_t *lease)
{
	const json_t *task = json_object_get(lease, "task");
	const bool named = json_get_text(task, "allocation");
	const Claim *claim =
		named ? claims_of_task(clerk->claims, task)
		      : claims_of_devices(clerk->claims, json_object_get(task, "devices"),
					  json_get_number(lease, "granted-at"));

	clerk->wait = MIN(clerk->wait, WHILE_LEASED);
	if (!named && claim)
		tell("name", lease, claim->task);
	if (claim ? !claim->over || claims_have_successor(clerk->claims, claim)
		  : !named || !is_collected(clerk, task))
		return;
	if (!claim && may_still_run(clerk, lease))
		clerk->wait = WHILE_ENDING;
	else
		tell("vacate", lease, NULL);
}

static bool is_leased(const json_t *offers, const Claim *claim)
{
	json_each(lease, json_object_get(offers, "leases"))
		if (tasks_overlap(json_object_get(lease, "task"), claim->task))
			return true;
	return false;
}

/* It was started before a reboot, or under another plugin. */
static void adopt(const Clerk *clerk, const json_t *offers, const Claim *claim)
{
	json_t *ids = json_object_get(claim->task, "devices");
	g_autoptr(GError) error = NULL;
	json_t *message = reservation_ask(clerk->config, offers, ids, claim, NULL, &error);
	const char *allocation = json_get_text(claim->task, "allocation");

	json_object_set_new(message, "running", json_true());
	json_decref(message ? ask(message, 0, &error) : NULL);

	/* A device that we do not have is another plugin's. */
	if (error && !error_is(error, ERROR_NOT_FOUND) &&
	    g_hash_table_add(clerk->warned, g_strdup(allocation)))
		log_warning("allocation %s runs with no lease: %s", allocation, error->message);
}

static void reconcile(Clerk *clerk)
{
	g_autoptr(json_t) offers =
		clerk->claims ? clerk_get_offers(clerk->config, NULL, NULL) : NULL;

	if (!offers)
		return;
	clerk->wait = WHILE_IDLE;
	review_launches(clerk, json_object_get(offers, "leases"));
	json_each(lease, json_object_get(offers, "leases"))
		review_lease(clerk, lease);
	array_foreach(const Claim, claim, clerk->claims)
		if (claim->running && claim->wanted && !claim->over && !is_leased(offers, claim))
			adopt(clerk, offers, claim);
}

void clerk_reconcile(Clerk *clerk)
{
	TAKE_TURN(clerk);

	reconcile(clerk);
}

/* Takes the claims. */
static void learn(Clerk *clerk, GPtrArray *claims)
{
	g_clear_pointer(&clerk->claims, g_ptr_array_unref);
	clerk->claims = claims;
	malloc_trim(0);
}

static bool follow_once(Clerk *clerk, Api *api, gint64 *index, GError **error)
{
	g_mutex_lock(&clerk->turn);
	const unsigned reservations = clerk->reservations;
	const int wait = clerk->wait;

	g_mutex_unlock(&clerk->turn);
	g_autoptr(json_t) visible = *index ? NULL : api_namespaces(api, error);
	g_autoptr(GPtrArray) claims =
		*index || visible ? api_claims(api, index, wait, error) : NULL;

	if (!claims)
		return false;
	TAKE_TURN(clerk);

	/* A list that was on its way during a reservation may be the older of the two. */
	if (reservations == clerk->reservations)
		learn(clerk, g_steal_pointer(&claims));
	else
		*index = 0;
	reconcile(clerk);
	return true;
}

static void *follow(void *data)
{
	Clerk *clerk = data;
	Api *api = api_new(clerk->config);
	const gint64 started = g_get_monotonic_time();
	char *trouble = NULL;

	for (gint64 index = 0;; g_usleep(REST)) {
		g_autoptr(GError) error = NULL;

		if (follow_once(clerk, api, &index, &error)) {
			if (trouble)
				log_warning("Nomad's API answers the plugin again");
			text_set(&trouble, NULL);
			continue;
		}
		index = 0;
		g_usleep(RETRY);
		if (text_same(trouble, error->message) ||
		    (error_is(error, ERROR_BUSY) && g_get_monotonic_time() < started + STARTING_UP))
			continue;
		log_warning(
			"leases will outlast their allocations, and tasks that were running may have none, because %s",
			error->message);
		text_set(&trouble, error->message);
	}
	return NULL;
}

/*
 * The leases whose devices Nomad has handed on to this task; or NULL while one of them is still in
 * use.
 */
static json_t *list_replaced(const Clerk *clerk, const json_t *offers, const json_t *task,
			     bool informed)
{
	g_autoptr(json_t) ids = json_array();

	json_each(lease, json_object_get(offers, "leases")) {
		const json_t *old = json_object_get(lease, "task");
		const Claim *claim = informed ? claims_of_task(clerk->claims, old) : NULL;

		/* Nomad books a device twice if its group has been renamed. */
		if (!tasks_overlap(old, task) || tasks_match(old, task) ||
		    (claim && claim->wanted && !claim->over))
			continue;
		if (claim ? !claim->over : may_still_run(clerk, lease))
			return NULL;
		json_array_append(ids, json_object_get(lease, "id"));
	}
	return g_steal_pointer(&ids);
}

static const Claim *find_claim(Clerk *clerk, json_t *ids, GError **error)
{
	GPtrArray *claims = api_claims(clerk->api, &(gint64){ 0 }, 0, error);

	if (!claims)
		return NULL;
	clerk->reservations++;
	learn(clerk, claims);
	const Claim *claim = claims_of_devices(clerk->claims, ids, FOREVER);

	if (!claim && api_hides_nothing(clerk->api))
		fail(error, ERROR_ENDED,
		     "Nomad lists no such allocation; its job is purged, or the plugin's nomad block has another agent's address");
	else if (!claim)
		fail(error, ERROR_DENIED,
		     "the plugin's token cannot see the allocation; give it read-job in every namespace");
	return claim;
}

/* NULL with no error means that it is too early. */
static json_t *try_to_reserve(Clerk *clerk, json_t *ids, GError **error)
{
	TAKE_TURN(clerk);
	g_autoptr(GError) unseen = NULL;
	const Claim *claim = find_claim(clerk, ids, &unseen);

	/* Nothing would ever end its lease. */
	if (error_is(unseen, ERROR_ENDED)) {
		g_propagate_error(error, g_steal_pointer(&unseen));
		return NULL;
	}
	g_autoptr(json_t) offers = clerk_get_offers(clerk->config, NULL, error);
	json_t *message = offers ? reservation_ask(clerk->config, offers, ids, claim,
						   claim ? NULL : unseen->message, error)
				 : NULL;

	json_t *replaced =
		message ? list_replaced(clerk, offers, json_object_get(message, "task"), claim)
			: NULL;

	if (!replaced) {
		json_decref(message);
		return NULL;
	}
	if (!claim)
		log_warning("a lease cannot name its allocation, because %s", unseen->message);
	json_object_set_new(message, "instead-of", replaced);
	g_autoptr(json_t) grant = ask(message, 0, error);

	if (!grant && !claim && error_is(*error, ERROR_DENIED))
		fail_within(error, "%s", unseen->message);
	json_each(warning, json_object_get(grant, "warnings"))
		log_warning("%s", json_string_value(warning));
	return grant ? reservation_render(clerk->config, offers, grant) : NULL;
}

json_t *clerk_reserve(Clerk *clerk, json_t *ids, GError **error)
{
	for (const gint64 until = g_get_monotonic_time() + HANDOVER; g_get_monotonic_time() < until;
	     g_usleep(RETRY)) {
		json_t *reserved = try_to_reserve(clerk, ids, error);

		if (reserved || *error)
			return reserved;
	}
	fail(error, ERROR_BUSY, "the last task on these GPUs has not ended");
	return NULL;
}

Clerk *clerk_start(const Config *config)
{
	Clerk *clerk = g_new(Clerk, 1);

	*clerk = (Clerk){ config, .api = api_new(config), .wait = WHILE_LEASED,
			  .launches = json_object(),
			  .warned = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL) };
	g_thread_unref(g_thread_new("follower", follow, clerk));
	return clerk;
}
