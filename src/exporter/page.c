#include "exporter/page.h"

#include "base/text.h"

#define PREFIX "gpuward_"

enum { MAX_LABEL = 128 }; /* bytes */

static void introduce(Page *page, const Metric *metric)
{
	const char *usual = g_str_has_suffix(metric->name, "_total") ? "counter" : "gauge";

	g_string_append_printf(page->text, "# HELP " PREFIX "%s %s\n# TYPE " PREFIX "%s %s\n",
			       metric->name, metric->help, metric->name, metric->type ?: usual);
	page->current = metric;
}

void page_add_part(Page *page, const Metric *metric, const char *suffix, const char *labels,
		   double value)
{
	if (value < 0)
		return;
	if (page->current != metric)
		introduce(page, metric);
	g_string_append_printf(page->text, PREFIX "%s%s", metric->name, suffix);
	if (labels && *labels)
		g_string_append_printf(page->text, "{%s}", labels);
	g_string_append_printf(page->text, " %.15g\n", value);
}

void page_add(Page *page, const Metric *metric, const char *labels, double value)
{
	page_add_part(page, metric, "", labels, value);
}

/* People read the page with curl too, so what would steer a terminal is spelt out. */
static void append_label(GString *labels, const char *name, const char *value)
{
	g_autofree char *shortened = text_shorten(value, MAX_LABEL);
	g_autofree char *printable = text_printable(shortened);

	text_append_item(labels, ",", "%s=\"", name);
	for (const char *at = printable; *at; at++) {
		if (*at == '\\' || *at == '"')
			g_string_append_c(labels, '\\');
		g_string_append_c(labels, *at);
	}
	g_string_append_c(labels, '"');
}

char *page_labels(const char *name, ...)
{
	GString *labels = g_string_new(NULL);
	va_list arguments;

	va_start(arguments, name);
	for (; name; name = va_arg(arguments, const char *)) {
		const char *value = va_arg(arguments, const char *);

		if (value && *value)
			append_label(labels, name, value);
	}
	va_end(arguments);
	return g_string_free(labels, FALSE);
}
