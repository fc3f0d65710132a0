#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/table.h"

static const Usage usage = {
	.synopsis = "gpuward labels [--json]",
	.description = "Show the labels that you may ask by, with the most GPUs that each gives a\n"
		       "lease, and the GPUs that have it.",
	.examples = "  gpuward labels\n"
		    "  gpuward run -l any-tesla -- python serve.py",
};

static char *describe_gpus(const json_t *label)
{
	const char *delegate = json_get_text(label, "delegated-to");
	GString *text = g_string_new(NULL);

	json_each(index, json_object_get(label, "matching-indexes"))
		text_append_item(text, " ", "%d", (int)json_integer_value(index));
	if (delegate)
		text_append_item(text, " ", "(only through %s)", delegate);
	return g_string_free(text, text->len == 0);
}

static void print_labels(const json_t *result)
{
	static const Column columns[] = {
		{ "LABEL", COLUMN_CUT },
		{ "MAX-NUMBER-GPUS", COLUMN_RIGHT },
		{ "MATCHING-GPUS", COLUMN_WRAP },
		{ 0 },
	};
	g_autoptr(Table) table = table_new(columns);
	json_t *labels = json_object_get(result, "gpu-labels");

	json_each(label, labels) {
		table_add(table, json_get_text(label, "name"));
		table_add_number(table, json_get_number(label, "max-number-gpus"));
		table_take(table, describe_gpus(label));
	}
	if (json_array_size(labels) > 0)
		table_print(table);
	else
		table_print_note("The policy gives you no label on this host.");
}

static bool labels(char **argv, GError **error)
{
	return output_report(&usage, argv, "labels", print_labels, error);
}

const Command labels_command = { "labels", "Show the labels that you may use", labels };
