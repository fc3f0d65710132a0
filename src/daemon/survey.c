#include "daemon/survey.h"

#include "base/text.h"
#include "daemon/helper.h"
#include "host/changes.h"
#include "host/probe.h"

#define OLD_AGE (5 * SECOND)
#define OUT_OF_THE_WAY (250 * MILLISECOND) /* of the request that prompts a background probe */
#define SETTLING (50 * MILLISECOND)	   /* changes come in bursts */
#define DYING (1 * SECOND)		   /* a killed child that lasts longer is stuck */
#define LAST_CHANCE (2 * PROBE_PATIENCE)   /* for a slow driver to finish after all */

#define SHORT_PATIENCE (1 * SECOND) /* with a driver that was silent last time too */

/* Probes in a row that a change overtakes, before the next is used regardless. */
enum { MAX_OVERTAKEN = 2 };

struct Survey {
	const Host *host;
	Policy *const *policy;
	SurveyDone on_done;
	void *data;
	Changes *changes;
	Watch nodes, uevents;

	bool stale;	/* there has been a change since the last probe began */
	bool awaited;	/* the probe under way was begun for one */
	bool doubted;	/* the probe under way may have missed a fault */
	bool reporting; /* its result counts as fresh */
	bool stuck;	/* the last one's child will not die */
	bool had_silence;
	unsigned overtaken;
	gint64 probed_at;

	Probe *probe;
	Helper helper;
	Watch deadline, next;
};

static void start(Survey *survey);

static void report(Survey *survey, Inventory *inventory)
{
	survey->stale |= changes_take(survey->changes);
	survey->reporting = !survey->stale || survey->stuck || survey->overtaken++ == MAX_OVERTAKEN;
	if (survey->reporting)
		survey->overtaken = 0;
	if (inventory)
		survey->had_silence = inventory_has_silent_gpu(inventory);
	survey->awaited = false;
	survey->probed_at = g_get_monotonic_time();
	survey->on_done(inventory, survey->data);
	survey->reporting = false;
}

static void end_probe(Survey *survey)
{
	helper_stop_listening(&survey->helper);
	watch_clear(&survey->deadline);
	g_clear_pointer(&survey->probe, probe_free);
}

static void on_progress(void *data)
{
	Survey *survey = data;
	const bool done = probe_advance(survey->probe);
	const gint64 now = g_get_monotonic_time(), deadline = probe_deadline(survey->probe);

	if (!done && now < deadline) {
		watch_time(&survey->deadline, deadline, on_progress, survey);
		return;
	}
	Inventory *inventory = probe_inventory(survey->probe);

	if (done || now >= deadline + LAST_CHANCE || survey->stale || survey->doubted)
		end_probe(survey);
	else
		watch_time(&survey->deadline, deadline + LAST_CHANCE, on_progress, survey);
	report(survey, inventory);
	if (survey->stale || survey->doubted)
		start(survey);
}

static void on_child_gone(void *data)
{
	Survey *survey = data;

	const bool wanted =
		survey->stale || survey->stuck || watch_due(&survey->deadline) != FOREVER;

	survey->stuck = false;
	if (wanted)
		start(survey);
}

static void on_child_stuck(void *data)
{
	Survey *survey = data;

	survey->stuck = true;
	say("the GPU driver holds on to a probe; going on with what was last known");
	report(survey, NULL);
}

static void on_next(void *survey)
{
	start(survey);
}

static void start(Survey *survey)
{
	g_autoptr(GError) error = NULL;

	if (survey->probe || survey->stuck)
		return;
	if (survey->helper.unreaped) {
		if (watch_due(&survey->deadline) == FOREVER)
			watch_time(&survey->deadline, g_get_monotonic_time() + DYING,
				   on_child_stuck, survey);
		return;
	}
	watch_clear(&survey->next);
	watch_clear(&survey->deadline);
	survey->stale |= changes_take(survey->changes);
	survey->probe = probe_start(
		survey->host,
		(DiscoveryOptions){ DISCOVERY_MAKE_NODES, (*survey->policy)->extra_drivers },
		&error);
	if (!survey->probe) {
		say("%s", error->message);
		watch_time(&survey->next, g_get_monotonic_time() + OLD_AGE, on_next, survey);
		return;
	}
	survey->probe->patience = survey->had_silence ? SHORT_PATIENCE : PROBE_PATIENCE;
	survey->doubted = false;
	survey->awaited = survey->stale;
	survey->stale = false;
	helper_adopt(&survey->helper, survey->probe->child, on_progress, on_child_gone, survey);
	watch_time(&survey->deadline, probe_deadline(survey->probe), on_progress, survey);
}

void survey_renew(Survey *survey)
{
	/*
	 * A probe that someone waits for is let finish, or a stream of changes would starve them.
	 */
	survey->stale = true;
	survey->reporting = false;
	if (survey->probe && !survey->awaited)
		end_probe(survey);
	start(survey);
}

bool survey_is_fresh(Survey *survey)
{
	if (survey->reporting)
		return true;
	if (changes_take(survey->changes) || survey->stale)
		survey_renew(survey);
	return survey->stuck || (!survey->stale && !survey->awaited);
}

void survey_recheck(Survey *survey, bool urgent)
{
	const gint64 now = g_get_monotonic_time(), soonest = now + OUT_OF_THE_WAY;

	if (urgent && survey->probe && now >= probe_deadline(survey->probe))
		end_probe(survey);
	survey->doubted |= urgent && survey->probe;
	if (!survey->probe && !survey->stale && (urgent || watch_due(&survey->next) == FOREVER))
		watch_time(&survey->next,
			   urgent ? soonest : MAX(survey->probed_at + OLD_AGE, soonest), on_next,
			   survey);
}

void survey_note_interest(Survey *survey)
{
	if (g_get_monotonic_time() >= survey->probed_at + OLD_AGE)
		survey_recheck(survey, false);
}

static void on_settled(void *survey)
{
	survey_is_fresh(survey);
}

static void on_sign(void *data)
{
	Survey *survey = data;

	if (!changes_take(survey->changes))
		return;
	survey->stale = true;
	watch_time(&survey->next, g_get_monotonic_time() + SETTLING, on_settled, survey);
}

void survey_set_vigilant(Survey *survey, bool vigilant)
{
	if (!vigilant) {
		watch_clear(&survey->nodes);
		watch_clear(&survey->uevents);
	} else if (!survey->nodes.wakeup) {
		watch_fd(&survey->nodes, survey->changes->nodes_fd, G_IO_IN, on_sign, survey);
		watch_fd(&survey->uevents, survey->changes->uevents_fd, G_IO_IN | G_IO_ERR, on_sign,
			 survey);
	}
}

Inventory *survey_peek(const Survey *survey)
{
	return survey->probe ? probe_inventory(survey->probe) : NULL;
}

Survey *survey_new(const Host *host, Policy *const *policy, SurveyDone on_done, void *data)
{
	Survey *survey = g_new(Survey, 1);

	*survey = (Survey){
		.host = host,
		.policy = policy,
		.on_done = on_done,
		.data = data,
		.changes = changes_new(host),
		.stale = true,
	};
	return survey;
}

void survey_free(Survey *survey)
{
	survey_set_vigilant(survey, false);
	end_probe(survey);
	helper_clear(&survey->helper);
	watch_clear(&survey->next);
	changes_free(survey->changes);
	g_free(survey);
}
