#include "daemon/sentry.h"

#include "base/array.h"
#include "base/text.h"
#include "daemon/health.h"
#include "daemon/helper.h"
#include "host/discovery/nvidia_events.h"
#include "host/probe.h"

#define MOMENT (250 * MILLISECOND)
#define REST (10 * SECOND) /* after a child has failed; twice that the next time */
#define LONGEST_REST (1 * G_TIME_SPAN_HOUR)
#define BURST (5 * SECOND) /* after a fault, in which we must not stop listening */

struct Sentry {
	Broker *broker;
	XidSet application_xids;
	Child *child;
	char **addresses; /* of the cards that it listens to */
	gint64 rest, rests_until, alert_until;
	Helper helper;
	Watch review, silence;
};

static bool is_nvidia_s_to_watch(const Gpu *gpu)
{
	return gpu_is_from(gpu, VENDOR_NVIDIA) && !gpu_trouble(gpu) && !gpu->ignored;
}

static char **list_addresses(const Pool *pool)
{
	g_autoptr(GPtrArray) addresses = array_new(g_free);
	bool any_leased = false;

	array_foreach(const Gpu, gpu, pool->inventory->gpus) {
		if (!is_nvidia_s_to_watch(gpu) || pool_lets_go(pool, gpu))
			continue;
		any_leased |= pool_holder(pool, gpu) != NULL;
		if (!texts_have(addresses, gpu->pci))
			g_ptr_array_add(addresses, g_strdup(gpu->pci));
	}
	if (!any_leased)
		return NULL;
	g_ptr_array_add(addresses, NULL);
	return (char **)g_ptr_array_free(g_steal_pointer(&addresses), FALSE);
}

static void dismiss(Sentry *sentry)
{
	helper_stop_listening(&sentry->helper);
	watch_clear(&sentry->silence);
	g_clear_pointer(&sentry->child, child_free);
	g_clear_pointer(&sentry->addresses, g_strfreev);
}

static void take(Sentry *sentry, const json_t *line)
{
	const char *pci = json_get_text(line, "pci");
	const gint64 xid = json_get_number(line, "xid");
	g_autofree char *fault =
		xid == UNKNOWN ? g_strdup(json_get_text(line, "fault")) : xid_describe(xid);

	if (fault)
		sentry->alert_until = g_get_monotonic_time() + BURST;
	sentry->rest = 0;
	if (xid != UNKNOWN)
		supervisor_check(sentry->broker->supervisor);
	if (json_get_flag(line, "doubt"))
		survey_recheck(sentry->broker->survey, true);
	else if (xid_set_has(&sentry->application_xids, xid))
		say("%s on the card at %s is an application's fault", fault, pci);
	else if (fault)
		health_note_fault(sentry->broker, pci, json_get_number(line, "instance"), fault);
}

/* A probe finds out what is wrong with a driver that has stopped answering, or will not start. */
static void on_output(void *data)
{
	Sentry *sentry = data;

	for (json_t *line; (line = child_receive(sentry->child)); json_decref(line))
		take(sentry, line);
	const gint64 now = g_get_monotonic_time(),
		     deadline = sentry->child->last_heard + PROBE_PATIENCE;

	if (!sentry->child->closed && now < deadline) {
		watch_time(&sentry->silence, deadline, on_output, sentry);
		return;
	}
	dismiss(sentry);
	sentry->rest = CLAMP(2 * sentry->rest, REST, LONGEST_REST);
	sentry->rests_until = now + sentry->rest;
	survey_recheck(sentry->broker->survey, true);
	sentry_review(sentry);
}

static void on_gone(void *sentry)
{
	sentry_review(sentry);
}

static void on_review(void *data)
{
	Sentry *sentry = data;
	g_auto(GStrv) wanted = list_addresses(sentry->broker->pool);
	g_autoptr(GError) error = NULL;

	if (sentry->child && wanted && g_get_monotonic_time() < sentry->alert_until) {
		watch_time(&sentry->review, sentry->alert_until, on_review, sentry);
		return;
	}
	if (sentry->child &&
	    !(wanted && g_strv_equal((const char **)wanted, (const char **)sentry->addresses)))
		dismiss(sentry);
	if (!wanted || sentry->child || sentry->helper.unreaped)
		return;
	if (g_get_monotonic_time() < sentry->rests_until) {
		watch_time(&sentry->review, sentry->rests_until, on_review, sentry);
		return;
	}
	sentry->child = child_start(sentry->broker->host, nvidia_events_run, wanted, &error);
	if (!sentry->child) {
		say("%s", error->message);
		return;
	}
	sentry->addresses = g_steal_pointer(&wanted);
	helper_adopt(&sentry->helper, sentry->child, on_output, on_gone, sentry);
	watch_time(&sentry->silence, sentry->child->last_heard + PROBE_PATIENCE, on_output, sentry);
}

void sentry_review(Sentry *sentry)
{
	const gint64 soon = g_get_monotonic_time() + MOMENT;

	if (watch_due(&sentry->review) > soon)
		watch_time(&sentry->review, soon, on_review, sentry);
}

Sentry *sentry_new(Broker *broker, const XidSet *application_xids)
{
	Sentry *sentry = g_new0(Sentry, 1);

	sentry->broker = broker;
	sentry->application_xids = *application_xids;
	return sentry;
}

void sentry_free(Sentry *sentry)
{
	dismiss(sentry);
	helper_clear(&sentry->helper);
	watch_clear(&sentry->review);
	g_free(sentry);
}
