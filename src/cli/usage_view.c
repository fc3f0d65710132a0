#include "cli/usage_view.h"

#include <locale.h>
#include <stdio.h>

#include "base/text.h"
#include "base/units.h"
#include "cli/table.h"

#define HOUR_MS 3600000.0
#define LEAST_SHOWN 0.005 /* hours */

enum { BAR_WIDTH = 20 };

typedef struct {
	const char *used, *idle, *unknown;
} Ink;

static const Ink *choose_ink(void)
{
	static const Ink blocks = { "\u2588", "\u2591", "\u00b7" }, plain = { "#", "-", "." };

	return setlocale(LC_CTYPE, "") && g_get_charset(NULL) ? &blocks : &plain;
}

/* Negative if it is unknown. */
static double hours(const json_t *row, const char *key)
{
	return (double)json_get_number(row, key) / HOUR_MS;
}

static bool is_of_gpus(const json_t *report)
{
	return text_same(json_get_text(report, "by"), "gpu");
}

static char *draw_bar(const json_t *row, double longest, const Ink *ink)
{
	const double cell = longest / BAR_WIDTH, held = hours(row, "held-ms");
	GString *bar = g_string_new(NULL);

	for (int i = 0; held > 0 && (i == 0 || (i + 0.5) * cell <= held); i++) {
		const double middle = MIN((i + 0.5) * cell, i == 0 ? held / 2 : held);

		g_string_append(bar, middle <= hours(row, "used-ms")	   ? ink->used
				     : middle <= hours(row, "measured-ms") ? ink->idle
									   : ink->unknown);
	}
	return g_string_free(bar, FALSE);
}

static char *format_hours(double amount)
{
	if (amount > 0 && amount < LEAST_SHOWN)
		return g_strdup("<0.01");
	return amount < 0 ? NULL : g_strdup_printf("%.2f", amount);
}

static bool is_partly_measured(const json_t *row)
{
	return hours(row, "used-ms") >= 0 &&
	       hours(row, "held-ms") - hours(row, "measured-ms") >= LEAST_SHOWN;
}

static void add_amounts(Table *table, const json_t *row)
{
	const double used = hours(row, "used-ms"), measured = hours(row, "measured-ms");

	table_take(table, format_hours(hours(row, "held-ms")));
	table_take(table,
		   is_partly_measured(row) ? g_strdup_printf(">=%.2f", used) : format_hours(used));
	table_take(table, measured > 0 ? g_strdup_printf("%.0f%%", 100 * used / measured) : NULL);
	table_take(table, duration_format(json_get_number(row, "waited-ms") * MILLISECOND));
}

static char *name_row(const json_t *row)
{
	const gint64 index = json_get_number(row, "index");
	const char *name = json_get_text(row, "name") ?: "(none)";

	if (index == UNKNOWN)
		return g_strdup(name);
	return g_strdup_printf("%d %s", (int)index, json_get_text(row, "model") ?: name);
}

static void print_rows(const json_t *report, const Ink *ink)
{
	g_autofree char *title = g_ascii_strup(json_get_text(report, "by") ?: "", -1);
	const Column columns[] = {
		{ title, COLUMN_CUT },
		{ "HELD", COLUMN_RIGHT },
		{ "USED", COLUMN_RIGHT },
		{ "LOAD", COLUMN_RIGHT },
		{ "WAITED", COLUMN_RIGHT },
		{ "" },
		{ 0 },
	};
	g_autoptr(Table) table = table_new(columns);
	json_t *rows = json_object_get(report, "rows");
	double longest = 0;

	json_each(row, rows)
		longest = MAX(longest, hours(row, "held-ms"));
	json_each(row, rows) {
		table_take(table, name_row(row));
		add_amounts(table, row);
		table_take(table, draw_bar(row, longest, ink));
	}
	table_add_coloured(table, "TOTAL", BOLD);
	add_amounts(table, json_object_get(report, "total"));
	table_add(table, "");
	if (table_print(table)) {
		putchar('\n');
		table_print_note("%s used  %s idle  %s not measured", ink->used, ink->idle,
				 ink->unknown);
	}
}

void usage_print_table(const json_t *report, const char *period)
{
	const json_t *total = json_object_get(report, "total");

	if (hours(total, "held-ms") > 0 || hours(total, "waited-ms") > 0) {
		table_print_note("GPU hours %s", period);
		putchar('\n');
		print_rows(report, choose_ink());
		if (text_same(json_get_text(report, "by"), "label"))
			table_print_note("A GPU counts for each label that it has today.");
	} else {
		table_print_note("No GPU was held %s.", period);
	}
	if (!json_get_flag(report, "everyone"))
		table_print_note("Only your own leases and those of your tenants are counted.");
}

/* A spreadsheet takes a field for a formula even within quotes, but not after an apostrophe. */
static void print_text_field(const char *text)
{
	g_autofree char *printable = text_printable(text ?: "");
	g_autoptr(GString) field = g_string_new(printable);
	const bool plain = !*printable || g_unichar_isalnum(g_utf8_get_char(printable));

	g_string_replace(field, "\"", "\"\"", 0);
	printf(text ? "\"%s%s\"" : "%s%s", plain ? "" : "'", field->str);
}

void usage_print_csv(const json_t *report)
{
	static const char *const keys[] = { "held-ms", "measured-ms", "used-ms", "waited-ms" };

	printf("%s,held-hours,measured-hours,used-hours,waited-hours%s\n",
	       json_get_text(report, "by"), is_of_gpus(report) ? ",index,model" : "");
	json_each(row, json_object_get(report, "rows")) {
		print_text_field(json_get_text(row, "name"));
		for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
			printf(hours(row, keys[i]) < 0 ? "," : ",%.6f", hours(row, keys[i]));
		if (is_of_gpus(report)) {
			const int index = (int)json_get_number(row, "index");

			printf(index == UNKNOWN ? ",," : ",%d,", index);
			print_text_field(json_get_text(row, "model"));
		}
		putchar('\n');
	}
}
