#include "doctor/doctor.h"

#include <stdio.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/local.h"
#include "cli/output.h"
#include "cli/table.h"

enum { WIDTH = 80 };

static const Usage usage = {
	.synopsis = "gpuward doctor [--json]",
	.description =
		"Check this host: its drivers, nodes, cgroups, daemon, policy and fence, MPS,\n"
		"and the set-up of Podman, Docker, Nomad and Slurm. Each finding has a command\n"
		"that cures it. It changes nothing. Root can check more than other users.\n"
		"Exits with 1 if it finds an error or has a warning.",
	.examples = "  sudo gpuward doctor\n"
		    "  gpuward doctor --json | jq -r '.findings[].id'",
};

static Colour colour_of(const char *state)
{
	return text_same(state, "ok")	     ? GREEN
	       : text_same(state, "error")   ? RED
	       : text_same(state, "warning") ? YELLOW
					     : PLAIN;
}

static void print_checks(const json_t *report)
{
	static const Column columns[] = {
		{ "CHECK" }, { "STATE" }, { "DETAIL", COLUMN_WRAP }, { 0 }
	};
	g_autoptr(Table) table = table_new(columns);

	json_each(check, json_object_get(report, "checks")) {
		const char *state = json_get_text(check, "state");
		g_autoptr(GString) detail = g_string_new(json_get_text(check, "summary"));

		json_each(gap, json_object_get(check, "unchecked"))
			text_append_item(detail, "; ", "%s%s",
					 text_same(state, "unchecked") ? "" : "not checked: ",
					 json_string_value(gap));
		table_add(table, json_get_text(check, "name"));
		table_add_coloured(table, state, colour_of(state));
		table_add(table, detail->len > 0 ? detail->str : "see below");
	}
	table_print(table);
}

/* Up to the first space that a shell would take for the end of a word. */
static int measure_word(const char *text)
{
	const char *at = text;

	for (bool quoted = false; *at && (quoted || *at != ' '); at++) {
		if (*at == '\\' && !quoted && at[1])
			at++;
		else
			quoted ^= *at == '\'';
	}
	return (int)(at - text);
}

/* Lines are broken so that they can still be pasted into a shell, and each command starts one. */
static void print_cure(const char *cure)
{
	g_autofree char *printable = text_printable(cure);
	int column = printf("  Cure:");

	for (const char *word = printable; *word; word += strspn(word, " ")) {
		const int length = measure_word(word);

		if (word > printable && (column + length + (int)strlen("  \\") > WIDTH ||
					 g_str_has_prefix(word, "&& ")))
			column = printf(" \\\n       ") - (int)strlen(" \\\n");
		column += printf(" %.*s", length, word);
		word += length;
	}
	putchar('\n');
}

static void print_finding(const json_t *finding)
{
	g_autoptr(GString) gpus = g_string_new(NULL);

	json_each(index, json_object_get(finding, "gpus"))
		text_append_item(gpus, ", ", "%d", (int)json_integer_value(index));
	putchar('\n');
	table_print_note("%s: %s%s%s%s", json_get_text(finding, "severity"),
			 json_get_text(finding, "id"), gpus->len > 0 ? " (GPU " : "", gpus->str,
			 gpus->len > 0 ? ")" : "");
	fputs("  ", stdout);
	table_print_note("%s", json_get_text(finding, "message"));
	print_cure(json_get_text(finding, "cure"));
}

static void add_count(GString *tally, const json_t *report, const char *severity)
{
	unsigned count = 0;

	json_each(finding, json_object_get(report, "findings"))
		count += text_same(json_get_text(finding, "severity"), severity);
	if (count > 0)
		text_append_item(tally, " and ", "%u %s%s", count, severity, plural(count));
}

static void print_report(const json_t *report)
{
	bool whole = true;

	print_checks(report);
	json_each(finding, json_object_get(report, "findings"))
		print_finding(finding);
	json_each(check, json_object_get(report, "checks"))
		whole &= json_array_size(json_object_get(check, "unchecked")) == 0;
	putchar('\n');
	if (json_get_flag(report, "healthy"))
		puts(whole ? "Nothing is wrong." : "Nothing is wrong with what could be checked.");
}

static bool doctor(char **argv, GError **error)
{
	const char *json = NULL;
	const Option options[] = { JSON_OPTION(&json), { 0 } };
	char **operands = options_parse(&usage, options, argv, error);

	if (!operands || !options_expect_end(operands, error))
		return false;
	g_autoptr(json_t) report = doctor_examine(local_may_ask_daemon(), error);

	if (!report)
		return false;
	(json ? output_json : print_report)(report);

	g_autoptr(GString) tally = g_string_new(NULL);

	add_count(tally, report, "error");
	add_count(tally, report, "warning");
	return output_flush(error) &&
	       (tally->len == 0 || fail(error, ERROR_FAILED, "found %s", tally->str));
}

const Command doctor_command = { "doctor", "Check this host, and say how to cure what is wrong",
				 doctor };
