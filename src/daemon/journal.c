#include "daemon/journal.h"

#include "base/array.h"
#include "base/text.h"

static const gint64 wait_bounds[] = {
	SECOND,		  10 * SECOND,		G_TIME_SPAN_MINUTE, 10 * G_TIME_SPAN_MINUTE,
	G_TIME_SPAN_HOUR, 6 * G_TIME_SPAN_HOUR, G_TIME_SPAN_DAY
};

struct Journal {
	gint64 since, grants, waited;
	gint64 within[G_N_ELEMENTS(wait_bounds)];
	json_t *refusals, *ends;
};

Journal *journal_new(void)
{
	const Journal journal = { g_get_real_time(), .refusals = json_object(),
				  .ends = json_object() };

	return g_memdup2(&journal, sizeof(journal));
}

void journal_free(Journal *journal)
{
	json_decref(journal->refusals);
	json_decref(journal->ends);
	g_free(journal);
}

static void count(json_t *counts, const char *key)
{
	json_object_set_new(counts, key, json_integer(MAX(json_get_number(counts, key), 0) + 1));
}

/* "2 GPUs for alice of acme, asked by hub" */
static char *describe(const Request *request)
{
	GString *text = g_string_new(NULL);
	g_autofree char *what = request_describe(request);

	g_string_printf(text, "%s for %s", what, request->user->name);
	if (request->tenant)
		g_string_append_printf(text, " of %s", request->tenant);
	if (request_is_for_another(request))
		g_string_append_printf(text, ", asked by %s", request->asker->name);
	return g_string_free(text, FALSE);
}

void journal_grant(Journal *journal, const Lease *lease)
{
	const gint64 waited = MAX(lease->granted_at - lease->request->asked_at, 0);
	g_autofree char *what = describe(lease->request),
			*wait = waited < SECOND ? NULL : duration_format(waited);
	g_autoptr(GString) ids = g_string_new(NULL);

	journal->grants++;
	journal->waited += waited;
	for (size_t i = 0; i < G_N_ELEMENTS(wait_bounds); i++)
		journal->within[i] += waited <= wait_bounds[i];
	array_foreach(const GpuRef, gpu, lease->gpus)
		text_append_item(ids, ",", "%s", gpu->id);
	say("lease " LEASE_ID ": granted %s%s%s: %s", lease->id, what, wait ? ", after " : "",
	    wait ?: "", ids->str);
}

void journal_end(Journal *journal, const Lease *lease)
{
	g_autofree char *length = duration_format(g_get_real_time() - lease->granted_at);

	count(journal->ends, lease->end_reason);
	say("lease " LEASE_ID ": %s; %s had it for %s", lease->id, lease->end_reason,
	    lease->request->user->name, length);
}

void journal_refusal(Journal *journal, const Request *request, const GError *error)
{
	g_autofree char *what = describe(request);

	count(journal->refusals, error_code_name(error));
	say("refused %s: %s", what, error->message);
}

json_t *journal_counters(const Journal *journal)
{
	json_t *waits = json_array();

	for (size_t i = 0; i < G_N_ELEMENTS(wait_bounds); i++)
		json_array_append_new(waits, json_pack("{s:I, s:I}", "within-ms",
						       (json_int_t)(wait_bounds[i] / MILLISECOND),
						       "grants", (json_int_t)journal->within[i]));
	return json_pack("{s:o, s:I, s:I, s:o, s:O, s:O}", "since",
			 json_text_take(moment_format(journal->since)), "grants",
			 (json_int_t)journal->grants, "wait-ms",
			 (json_int_t)(journal->waited / MILLISECOND), "waits", waits, "refusals",
			 journal->refusals, "ends", journal->ends);
}
