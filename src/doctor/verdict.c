#include "doctor/verdict.h"

#include "base/text.h"

#define THEN " && "

static const char *const severities[] = {
	[SEVERITY_NOTE] = "note",
	[SEVERITY_WARNING] = "warning",
	[SEVERITY_ERROR] = "error",
};

Verdict *verdict_new(const char *check)
{
	const Verdict verdict = { check, g_string_new(NULL), json_array(), json_array() };

	return g_memdup2(&verdict, sizeof(verdict));
}

void verdict_free(Verdict *verdict)
{
	g_string_free(verdict->summary, TRUE);
	json_decref(verdict->unchecked);
	json_decref(verdict->findings);
	g_free(verdict);
}

void verdict_say(Verdict *verdict, const char *format, ...)
{
	g_autofree char *text = FORMAT_ARGUMENTS(format);

	text_append_item(verdict->summary, "; ", "%s", text);
}

void verdict_skip(Verdict *verdict, const char *format, ...)
{
	g_autofree char *text = FORMAT_ARGUMENTS(format);

	if (!json_has_text(verdict->unchecked, text))
		json_array_append_new(verdict->unchecked, json_text(text));
}

static json_t *add_finding(Verdict *verdict, Ailment ailment, const char *command,
			   const char *message)
{
	json_t *finding = json_pack("{s:s, s:s, s:s, s:[], s:o, s:o}", "id", ailment.id, "severity",
				    severities[ailment.severity], "check", verdict->check, "gpus",
				    "message", json_text(message), "cure", json_text(command));

	verdict->worst = MAX(verdict->worst, ailment.severity);
	json_array_append_new(verdict->findings, finding);
	return finding;
}

void verdict_find(Verdict *verdict, Ailment ailment, char *cure, const char *format, ...)
{
	g_autofree char *command = cure, *message = FORMAT_ARGUMENTS(format);

	add_finding(verdict, ailment, command, message);
}

static void extend_cure(json_t *finding, const char *command)
{
	const char *old = json_get_text(finding, "cure");
	g_autofree char *all = g_strconcat(THEN, old, THEN, NULL),
			*step = g_strconcat(THEN, command, THEN, NULL);

	if (!strstr(all, step))
		json_object_set_new(finding, "cure",
				    json_text_take(g_strconcat(old, THEN, command, NULL)));
}

void verdict_find_on(Verdict *verdict, const json_t *gpu, Ailment ailment, char *cure,
		     const char *format, ...)
{
	g_autofree char *command = cure, *message = FORMAT_ARGUMENTS(format);
	json_t *finding = NULL;

	json_each(earlier, verdict->findings)
		if (text_same(json_get_text(earlier, "id"), ailment.id) &&
		    text_same(json_get_text(earlier, "message"), message))
			finding = earlier;
	if (finding)
		extend_cure(finding, command);
	else
		finding = add_finding(verdict, ailment, command, message);
	json_array_append(json_object_get(finding, "gpus"), json_object_get(gpu, "index"));
}

bool verdict_is_clean(const Verdict *verdict)
{
	return json_array_size(verdict->findings) == 0;
}

json_t *verdict_to_json(const Verdict *verdict)
{
	const char *summary = verdict->summary->len > 0 ? verdict->summary->str : NULL;

	if (verdict_is_clean(verdict) && !summary && json_array_size(verdict->unchecked) == 0)
		return json_object();
	return json_pack("{s:s, s:s, s:o, s:O, s:O}", "name", verdict->check, "state",
			 !verdict_is_clean(verdict) ? severities[verdict->worst]
			 : summary		    ? "ok"
						    : "unchecked",
			 "summary", json_text(summary), "unchecked", verdict->unchecked, "findings",
			 verdict->findings);
}

static char *quote(const char *text)
{
	static const char plain[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-+.,:/@";

	return *text && !text[strspn(text, plain)] ? g_strdup(text) : g_shell_quote(text);
}

char *cure(const char *format, ...)
{
	g_auto(GStrv) pieces = g_strsplit(format, "%s", -1);
	GString *command = g_string_new(*pieces);
	va_list texts;

	va_start(texts, format);
	for (char **piece = pieces + 1; *piece; piece++) {
		g_autofree char *word = quote(va_arg(texts, const char *) ?: "");

		g_string_append_printf(command, "%s%s", word, *piece);
	}
	va_end(texts);
	return g_string_free(command, FALSE);
}
