#include "base/text.h"
#include "core/pattern.h"
#include "fixtures.h"

static const struct verdict {
	const char *name, *pattern;
	bool matches;
} verdicts[] = {
	{ "all-of", "vendor == \"NVIDIA\", name == '*tesla*', memory >= \"4 GiB\"", true },
	{ "one-fails", "vendor == \"NVIDIA\", memory > \"7680 MiB\"", false },
	{ "bare", "vendor==nvidia,memory==7.5 GiB , numa<1", true },
	{ "whole-name", "name == \"Tesla\"", false },
	{ "not-glob", "name != \"*M6?*\"", false },
	{ "class", "name == \"Tesla [KM]60*\"", true },
	{ "brackets-as-text", "name == \"*[GRID, 2]\"", true },
	{ "bare-g-is-binary", "memory == 7.5G", true },
	{ "gb-is-decimal", "memory > \"8 GB\", memory < \"8 GiB\"", true },
	{ "version-part", "driver-version > \"515\"", true },
	{ "version-by-number", "driver-version < \"515.100\", driver-version > \"515.9\"", true },
	{ "version-zeros", "driver-version == \"515.48.7.0\"", true },
	{ "version-is-no-prefix", "driver-version == \"515\"", false },
	{ "version-glob", "driver-version == \"515.*\"", true },
	{ "unknown-equal", "serial == \"*\"", false },
	{ "unknown-unequal", "serial != \"1\"", false },
	{ "unknown-version", "compute-capability < \"99\"", false },
	{ "flag", "drained == no, health == healthy", true },
	{ "list-has", "nodes == \"/dev/dri/render*\"", true },
	{ "list-lacks", "nodes != \"/dev/nvidia0\"", false },
	{ "empty-list", "labels != \"all\"", true },
};

static void test_verdict(gconstpointer data)
{
	const struct verdict *row = data;
	g_autoptr(Inventory) inventory = some_gpus(1);
	g_autoptr(GError) error = NULL;
	g_autoptr(Pattern) pattern = pattern_parse(row->pattern, &error);
	Gpu *gpu = inventory->gpus->pdata[0];

	text_set(&gpu->name, "Tesla M60 [GRID, 2]");
	text_set(&gpu->driver_version, "515.48.07");
	gpu->memory_bytes = 7680LL << 20;
	gpu->numa = 0;
	g_assert_no_error(error);
	g_assert_cmpint(pattern_matches(pattern, gpu), ==, row->matches);
}

static const struct mistake {
	const char *name, *pattern;
	unsigned column;
	const char *message;
} mistakes[] = {
	{ "unclosed", "vendor == 'NVIDIA, memory >= \"4 GiB\"", 11, "this quote is never closed" },
	{ "misspelt", "numa == 0, memroy > 1G", 12,
	  "unknown field 'memroy'; did you mean 'memory'?" },
	{ "json-key", "memory-bytes > 1G", 1,
	  "unknown field 'memory-bytes'; did you mean 'memory'?" },
	{ "bare-number", "memory >= 4096", 11,
	  "'4096' is not a size; write it with a unit, like 4 GiB" },
	{ "one-equals", "vendor = AMD", 8, "expected one of == != < <= > >=" },
	{ "no-value", "vendor ==", 10, "expected a value" },
	{ "and", "numa == 0 and index == 1", 11,
	  "expected a comma, which means 'and'; is a quote missing?" },
	{ "empty", "", 1, "expected a field, as in name == \"*H100*\"" },
	{ "trailing-comma", "numa == 0,", 11, "expected a field, as in name == \"*H100*\"" },
	{ "typographic",
	  "name == '\xc3\xa9', vendor == \xe2\x80\x9c"
	  "AMD\xe2\x80\x9d",
	  24, "this is a typographic quote; type a plain one" },
	{ "no-version", "driver-version > new", 18,
	  "driver-version takes a version like \"8.6\", not 'new'" },
	{ "no-number", "index == first", 10, "index takes a whole number, not 'first'" },
};

static void test_mistake(gconstpointer data)
{
	const struct mistake *row = data;
	g_autoptr(GError) error = NULL;
	unsigned column = 0;

	g_assert_null(pattern_parse_at(row->pattern, &column, &error));
	g_assert_cmpstr(error->message, ==, row->message);
	g_assert_cmpuint(column, ==, row->column);
}

static void test_every_key_of_list_is_a_field(void)
{
	g_autoptr(Inventory) inventory = some_gpus(1);
	g_autoptr(json_t) shown = gpu_to_json(inventory->gpus->pdata[0]);
	const char *key;
	json_t *value;

	json_object_foreach(shown, key, value) {
		g_autofree char *text =
			g_str_equal(key, "memory-bytes")
				? g_strdup("memory == 1G")
				: g_strconcat(key, json_is_boolean(value) ? " == no" : " == 1",
					      NULL);
		g_autoptr(Pattern) pattern = pattern_parse(text, NULL);

		g_assert_nonnull(pattern);
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	ADD_ROWS("/verdict", verdicts, test_verdict)
	ADD_ROWS("/mistake", mistakes, test_mistake)
	g_test_add_func("/fields", test_every_key_of_list_is_a_field);
	return g_test_run();
}
