#include "daemon/audit.h"

#include "base/text.h"
#include "core/rights.h"
#include "daemon/holding.h"
#include "ledger/history.h"

struct Audit {
	Broker *broker;
	const char *user, *tenant;
	bool sees_all;
	Request *trial;	     /* the viewer's, to find out which tenants would take it */
	GHashTable *tenants; /* a name to whether the viewer is in it */
	Breakdown *breakdown;
	Reading reading;
};

static bool is_in_tenant(Audit *audit, const char *name)
{
	void *known = NULL;

	if (g_hash_table_lookup_extended(audit->tenants, name, NULL, &known))
		return known;
	text_set(&audit->trial->as_tenant, name);
	const bool member = rights_assign_tenant(audit->broker->policy, audit->trial, NULL);

	g_hash_table_insert(audit->tenants, g_strdup(name), GINT_TO_POINTER(member));
	return member;
}

static bool may_see(Audit *audit, const Stint *stint)
{
	const uid_t viewer = audit->trial->user->uid;

	return audit->sees_all || stint->uid == viewer || stint->asker_uid == viewer ||
	       (stint->tenant && is_in_tenant(audit, stint->tenant));
}

/* The ledger has an open lease's effort as it was when last saved. */
static void refresh(const Broker *broker, Stint *stint)
{
	const Holding *holding = holding_by_id(broker, stint->open_lease);
	const Effort effort = holding ? holding_lease(holding)->effort : (Effort){ 0 };
	Amounts *amounts = &stint->amounts;

	if (effort.watched <= 0)
		return;
	amounts->measured = amounts->held;
	amounts->used = amounts->held * (double)effort.busy / (double)effort.watched;
}

static void count(Stint *stint, void *data)
{
	Audit *audit = data;

	if ((audit->user && !text_same(audit->user, stint->user)) ||
	    (audit->tenant && !text_same(audit->tenant, stint->tenant)) || !may_see(audit, stint))
		return;
	if (stint->open_lease)
		refresh(audit->broker, stint);
	breakdown_add(audit->breakdown, stint);
}

Audit *audit_new(Broker *broker, Person *viewer, const Question *question)
{
	GArray *bounds = question->bounds;
	Audit *audit = g_new(Audit, 1);

	*audit = (Audit){
		.broker = broker,
		.user = question->user,
		.tenant = question->tenant,
		.sees_all = rights_see_all(broker->policy, viewer),
		.trial = request_new(),
		.tenants = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.breakdown = breakdown_new(question->by, bounds),
		.reading = { .since = g_array_index(bounds, gint64, 0),
			     .until = g_array_index(bounds, gint64, bounds->len - 1),
			     .now = g_get_real_time(),
			     .visit = count,
			     .data = audit },
	};
	audit->trial->user = viewer;
	audit->trial->asker = person_copy(viewer);
	return audit;
}

void audit_free(Audit *audit)
{
	request_free(audit->trial);
	g_hash_table_unref(audit->tenants);
	breakdown_free(audit->breakdown);
	g_free(audit);
}

static json_t *conclude(const Audit *audit, GError **error)
{
	const Broker *broker = audit->broker;
	g_autoptr(GPtrArray) labels =
		audit->sees_all ? g_ptr_array_ref(broker->policy->labels)
				: rights_all_labels(broker->policy, audit->trial->user);
	json_t *report =
		breakdown_to_json(audit->breakdown, broker->pool->inventory, labels, error);

	if (report)
		json_object_set_new(report, "everyone", json_boolean(audit->sees_all));
	return report;
}

bool audit_step(Audit *audit, json_t **report, GError **error)
{
	if (!history_read(audit->broker->ledger, &audit->reading, error))
		return false;
	return audit->reading.stage != READING_DONE || (*report = conclude(audit, error));
}
