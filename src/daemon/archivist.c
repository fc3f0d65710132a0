#include "daemon/archivist.h"

#include "base/array.h"
#include "base/text.h"
#include "daemon/op.h"
#include "ledger/history.h"

#define DEFAULT_KEEP (730 * G_TIME_SPAN_DAY)
#define MAX_BYTES (1024 * MEBIBYTE)
#define REST SECOND /* between two passes of folding */
#define REST_AFTER_ERROR G_TIME_SPAN_HOUR

enum { MAX_TOTALS = 1000000, MAX_ASKED_BY_ONE = 16, FOLDS_BETWEEN_AUDITS = 64 };

struct Archivist {
	Broker *broker;
	GQueue askers; /* Asker; only the first one's audit is under way */
	Folding folding;
	unsigned folds_owed; /* before the next audit, so that no stream of them stops folding */
	gint64 keep;	     /* in the last pass */
	gint64 rested_at;    /* monotonic */
	bool told_of_folding, told_of_dropping;
	Watch step;
};

typedef struct {
	Archivist *archivist;
	Connection *connection;
	Audit *audit;
} Asker;

static void asker_free(void *data)
{
	Asker *asker = data;
	Archivist *archivist = asker->archivist;

	if (asker == g_queue_peek_head(&archivist->askers))
		archivist->folds_owed = FOLDS_BETWEEN_AUDITS;
	g_queue_remove(&archivist->askers, asker);
	audit_free(asker->audit);
	g_free(asker);
}

/* Users take turns. */
static void put_others_first(GQueue *askers, uid_t uid)
{
	GList *link = askers->head;

	for (unsigned left = askers->length; left > 0; left--) {
		GList *next = link->next;

		if (connection_uid(((Asker *)link->data)->connection) == uid) {
			g_queue_unlink(askers, link);
			g_queue_push_tail_link(askers, link);
		}
		link = next;
	}
}

static void step_audit(Asker *asker)
{
	Connection *connection = asker->connection;
	g_autoptr(GError) error = NULL;
	json_t *report = NULL;

	asker->archivist->folds_owed = 0;
	if (audit_step(asker->audit, &report, &error) && !report)
		return;
	GQueue *askers = &asker->archivist->askers;

	asker_free(asker);
	put_others_first(askers, connection_uid(connection));
	if (report)
		connection_answer(connection, report);
	else
		connection_refuse(connection, error);
}

/* Once is enough: from then on, a few leases come of age every day. */
static void tell_of_folding(Archivist *archivist)
{
	if (archivist->folding.folded > 0 && !archivist->told_of_folding) {
		g_autofree char *keep = duration_format(archivist->keep);
		g_autofree char *size = size_format(MAX_BYTES);

		say("folding into totals the leases that ended over %s ago (the policy's "
		    "history.keep), or that do not fit in %s",
		    keep, size);
		archivist->told_of_folding = true;
	}
	if (archivist->folding.dropped > 0 && !archivist->told_of_dropping) {
		say("the history has %d totals, so 'gpuward usage' is losing the oldest",
		    MAX_TOTALS);
		archivist->told_of_dropping = true;
	}
}

static void step_folding(Archivist *archivist)
{
	g_autoptr(GError) error = NULL;

	if (!history_fold(archivist->broker->ledger, &archivist->folding, &error)) {
		say("cannot fold old leases: %s", error->message);
		archivist->folding.done = true;
	}
	archivist->folds_owed -= archivist->folds_owed > 0;
	archivist->rested_at = g_get_monotonic_time() + (error ? REST_AFTER_ERROR : REST);
	tell_of_folding(archivist);
}

static void on_step(void *data);

static void go_on(Archivist *archivist)
{
	if (archivist->folding.done && !archivist->askers.head)
		return;
	watch_time(&archivist->step, 0, on_step, archivist);
}

static void on_step(void *data)
{
	Archivist *archivist = data;
	Asker *asker = g_queue_peek_head(&archivist->askers);

	if (!archivist->folding.done && (!asker || archivist->folds_owed > 0))
		step_folding(archivist);
	else if (asker)
		step_audit(asker);
	go_on(archivist);
}

void archivist_review(Archivist *archivist)
{
	const gint64 keep = archivist->broker->policy->history_time ?: DEFAULT_KEEP;

	if (keep == archivist->keep &&
	    (!archivist->folding.done || g_get_monotonic_time() < archivist->rested_at))
		return;
	archivist->keep = keep;
	archivist->folding = (Folding){ g_get_real_time() - keep, MAX_BYTES, MAX_TOTALS };
	go_on(archivist);
}

bool archivist_answer(Archivist *archivist, Connection *connection, const Question *question,
		      GError **error)
{
	unsigned asked = 0;

	queue_foreach(const Asker, other, &archivist->askers)
		asked += connection_uid(other->connection) == connection_uid(connection);
	if (asked >= MAX_ASKED_BY_ONE)
		return fail(error, ERROR_LIMIT, "%u of your reports are being made; wait for those",
			    asked);
	Broker *broker = archivist->broker;
	const Asker asker = { archivist, connection,
			      audit_new(broker, op_identify(broker, connection), question) };

	g_queue_push_tail(&archivist->askers, g_memdup2(&asker, sizeof(asker)));
	connection_hold(connection, asker_free, g_queue_peek_tail(&archivist->askers));
	go_on(archivist);
	return true;
}

Archivist *archivist_new(Broker *broker)
{
	return g_memdup2(&(Archivist){ broker, .folding.done = true }, sizeof(Archivist));
}

void archivist_free(Archivist *archivist)
{
	while (archivist->askers.head)
		asker_free(g_queue_peek_head(&archivist->askers));
	watch_clear(&archivist->step);
	g_free(archivist);
}
