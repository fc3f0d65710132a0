#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/usage_view.h"
#include "usage/breakdown.h"
#include "usage/calendar.h"
#include "usage/date.h"
#include "wire/client.h"

#define SLOWNESS (4 * G_TIME_SPAN_MINUTE) /* for a full ledger on a slow disk, behind others */

enum { USUAL_DAYS = 30 };

static const Usage usage = {
	.synopsis = "gpuward usage [OPTION...]",
	.description =
		"Show the GPU hours that were held and used, and the time spent waiting.\n"
		"A share counts as its part of a GPU. The period is the last 30 days, unless\n"
		"you name another.\n\n"
		"DATE is in your time zone: 2026-12-01, '2026-12-01 14:30', 2026-12, 2026,\n"
		"'1 Dec', today, yesterday, monday, 'last month', or a time ago: 12h, 7d, 2w.",
	.examples = "  gpuward usage\n"
		    "  gpuward usage --by day --since 7d --user alice\n"
		    "  gpuward usage --by tenant --during 'last month' --csv > bill.csv",
};

typedef struct {
	const char *by, *since, *until, *during, *user, *tenant, *json, *csv;
} Arguments;

static void check_time_zone(void)
{
	const char *name = g_getenv("TZ");
	g_autoptr(GTimeZone) zone = name && *name ? g_time_zone_new_identifier(name) : NULL;

	if (name && *name && !zone)
		say("warning: TZ is '%s', which is no time zone that this host knows", name);
	tzset();
}

static bool read_during(const Arguments *arguments, time_t now, Date *period, GError **error)
{
	if (arguments->since || arguments->until)
		return fail(error, ERROR_INVALID, "--during contradicts --since and --until");
	if (!date_parse(arguments->during, now, period, error))
		return false;
	if (period->ago)
		period->end = now;
	return period->start < period->end ||
	       fail(error, ERROR_INVALID, "--during needs a day, a month or the like, not '%s'",
		    arguments->during);
}

static bool read_since_until(const Arguments *arguments, time_t now, Date *period, GError **error)
{
	Date since = { 0 }, until = { now, now };

	if ((arguments->until && !date_parse(arguments->until, now, &until, error)) ||
	    (arguments->since && !date_parse(arguments->since, now, &since, error)))
		return false;
	/* From "1 Dec" until "31 Dec" does not end last year. */
	if (until.end <= since.start && until.reach > 0 &&
	    !date_parse(arguments->until, calendar_midnight(now, until.reach), &until, error))
		return false;
	period->end = until.end;
	period->start = arguments->since
				? since.start
				: calendar_midnight(MIN(until.end - 1, now), 1 - USUAL_DAYS);
	if (period->start < period->end || (period->start == now && until.start == now))
		return true;
	if (!arguments->until)
		return fail(error, ERROR_INVALID, "'%s' is not in the past", arguments->since);
	return fail(error, ERROR_INVALID, "'%s' is not before '%s'", arguments->since,
		    arguments->until);
}

/* It ends with the present second at the latest, unless it is all in the future. */
static bool read_period(const Arguments *arguments, Date *period, GError **error)
{
	const time_t now = g_get_real_time() / SECOND;

	check_time_zone();
	if (!(arguments->during ? read_during : read_since_until)(arguments, now, period, error))
		return false;
	if (period->start <= now && period->end >= now)
		period->end = now + 1;
	period->start = MAX(period->start, 0);
	period->end = MAX(period->end, 0);
	return true;
}

static json_t *list_bounds(Grouping by, Date period, GError **error)
{
	g_autoptr(json_t) bounds = json_pack("[I]", (json_int_t)period.start);

	for (time_t day = calendar_midnight(period.start, 1); by == BY_DAY && day < period.end;
	     day = calendar_midnight(day, 1)) {
		if (json_array_size(bounds) == BREAKDOWN_MAX_DAYS) {
			fail(error, ERROR_INVALID, "a report by day has at most %d days",
			     BREAKDOWN_MAX_DAYS);
			return NULL;
		}
		json_array_append_new(bounds, json_integer(day));
	}
	json_array_append_new(bounds, json_integer(period.end));
	return g_steal_pointer(&bounds);
}

static void name_days(json_t *report, const json_t *bounds)
{
	size_t day = 0;

	json_each(row, json_object_get(report, "rows")) {
		const time_t start = json_integer_value(json_array_get(bounds, day++));

		json_object_set_new(row, "name", json_text_take(calendar_format(start, false)));
	}
}

static json_t *ask(const Arguments *arguments, Date period, GError **error)
{
	g_autoptr(json_t) message = protocol_message("usage");
	g_autoptr(json_t) bounds = NULL;
	Grouping by = BY_USER;

	if (!grouping_parse(arguments->by, &by, error) ||
	    !(bounds = list_bounds(by, period, error)))
		return NULL;
	json_object_set_new(message, "by", json_string(grouping_name(by)));
	json_object_set(message, "bounds", bounds);
	if (arguments->user)
		json_object_set_new(message, "user", json_text(arguments->user));
	if (arguments->tenant)
		json_object_set_new(message, "tenant", json_text(arguments->tenant));
	json_t *report = client_call(&(Call){ .message = message, .slowness = SLOWNESS }, error);

	if (report && by == BY_DAY)
		name_days(report, bounds);
	return report;
}

static void print_table(const json_t *report, const Arguments *arguments, Date period)
{
	g_autofree char *since = calendar_format(period.start, true);
	g_autofree char *until = calendar_format(period.end, true);
	g_autoptr(GString) words = g_string_new(NULL);

	if (arguments->user)
		text_append_item(words, " ", "for %s", arguments->user);
	if (arguments->tenant)
		text_append_item(words, " ", "in %s", arguments->tenant);
	text_append_item(words, " ", "from %s to %s", since, until);
	usage_print_table(report, words->str);
}

static bool report_usage(char **argv, GError **error)
{
	Arguments arguments = { .by = "user" };
	const Option options[] = {
		{ "by", 0, "GROUP", "user (the default), tenant, label, gpu or day",
		  &arguments.by },
		{ "since", 0, "DATE", "From the start of this", &arguments.since },
		{ "until", 0, "DATE", "To the end of this (default: now)", &arguments.until },
		{ "during", 0, "DATE", "Both at once: a day, a week, a month or a year",
		  &arguments.during },
		{ "user", 0, "NAME", "Only this user's", &arguments.user },
		{ "tenant", 0, "NAME", "Only this tenant's", &arguments.tenant },
		{ "csv", 0, NULL, "Print CSV, for a spreadsheet", &arguments.csv },
		JSON_OPTION(&arguments.json),
		{ 0 },
	};
	char **operands = options_parse(&usage, options, argv, error);
	Date period = { 0 };

	if (!operands || !options_expect_end(operands, error) ||
	    !read_period(&arguments, &period, error))
		return false;
	if (arguments.json && arguments.csv)
		return fail(error, ERROR_INVALID, "--json and --csv contradict each other");
	g_autoptr(json_t) report = ask(&arguments, period, error);

	if (!report)
		return false;
	if (arguments.json)
		output_json(report);
	else if (arguments.csv)
		usage_print_csv(report);
	else
		print_table(report, &arguments, period);
	return true;
}

const Command usage_command = { "usage", "Show the GPU hours held and used, and the waits",
				report_usage };
