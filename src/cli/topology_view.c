#include "cli/topology_view.h"

#include <stdio.h>

#include "base/array.h"
#include "cli/table.h"

/* From the best to the worst. */
static const struct legend {
	const char *link, *label, *meaning;
} legends[] = {
	{ "card", "CARD", "parts of one card" },
	{ "nvswitch", "NVS", "NVLink, through NVSwitch" },
	{ "xgmi", "XGMI", "one XGMI hive" },
	{ "nvlink:", "NV", "that many NVLinks" },
	{ "pcie-switch", "PCIE", "below one PCIe switch or port" },
	{ "host-bridge", "HOST", "below one PCIe host bridge" },
	{ "numa", "NUMA", "on one NUMA node" },
	{ "system", "SYS", "across NUMA nodes, or not known to be nearer" },
};

static void add_link(Table *table, const char *link, bool *seen)
{
	for (size_t i = 0; link && i < G_N_ELEMENTS(legends); i++) {
		if (!g_str_has_prefix(link, legends[i].link))
			continue;
		table_take(table,
			   g_strconcat(legends[i].label, link + strlen(legends[i].link), NULL));
		seen[i] = true;
		return;
	}
	table_add(table, link);
}

void topology_view_print(const json_t *list)
{
	json_t *gpus = json_object_get(list, "gpus"), *rows = json_object_get(list, "topology");
	const size_t count = json_array_size(gpus);
	g_autoptr(GPtrArray) titles = array_new(g_free);
	g_autofree Column *columns = g_new0(Column, count + 3);
	bool seen[G_N_ELEMENTS(legends)] = { false };

	columns[0] = (Column){ "GPU", COLUMN_RIGHT };
	columns[1] = (Column){ "NUMA", COLUMN_RIGHT };
	for (size_t i = 0; i < count; i++) {
		g_ptr_array_add(titles,
				g_strdup_printf("%d", (int)json_get_number(json_array_get(gpus, i),
									   "index")));
		columns[2 + i].title = titles->pdata[i];
	}
	g_autoptr(Table) table = table_new(columns);

	for (size_t row = 0; row < count; row++) {
		table_add(table, titles->pdata[row]);
		table_add_number(table, json_get_number(json_array_get(gpus, row), "numa"));
		for (size_t column = 0; column < count; column++)
			add_link(table,
				 json_string_value(
					 json_array_get(json_array_get(rows, row), column)),
				 seen);
	}
	if (!table_print(table))
		table_print_note(
			"Some columns do not fit; pipe this through 'less -S' to see them all.");
	for (size_t i = 0, shown = 0; i < G_N_ELEMENTS(legends); i++) {
		if (!seen[i])
			continue;
		if (shown++ == 0)
			putchar('\n');
		table_print_note("%-4s  %s", legends[i].label, legends[i].meaning);
	}
}
