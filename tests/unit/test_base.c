#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/options.h"
#include "base/text.h"
#include "base/units.h"
#include "fixtures.h"

static const struct duration {
	const char *name, *text;
	gint64 milliseconds; /* UNKNOWN if it is refused */
	const char *formatted;
} durations[] = {
	{ "seconds", "90s", 90000, "1m30s" },
	{ "compound", "1h30m", 5400000, "1h30m" },
	{ "spaced", "1 h 30 m", 5400000, "1h30m" },
	{ "days", "2d", 172800000, "2d" },
	{ "fraction", "1.5H", 5400000, "1h30m" },
	{ "milliseconds", "1500ms", 1500, "1s" },
	{ "zero", "0", 0, "0s" },
	{ "three-units", "1d2h3m", 93780000, "1d2h" },
	{ "bare-number", "90", UNKNOWN },
	{ "bare-remainder", "1h30", UNKNOWN },
	{ "empty", "", UNKNOWN },
	{ "negative", "-5s", UNKNOWN },
	{ "unit-alone", "h", UNKNOWN },
	{ "dot-alone", ".s", UNKNOWN },
	{ "two-dots", "1.2.3s", UNKNOWN },
	{ "clock", "1:30:00", UNKNOWN },
	{ "unknown-unit", "2w", UNKNOWN },
	{ "overflow", "99999999999999999999999d", UNKNOWN },
};

static void test_duration(gconstpointer data)
{
	const struct duration *row = data;
	g_autoptr(GError) error = NULL;
	gint64 duration = 0;

	if (row->milliseconds == UNKNOWN) {
		g_assert_false(duration_parse(row->text, &duration, &error));
		g_assert_error(error, GPUWARD_ERROR, ERROR_INVALID);
		g_assert_nonnull(strstr(error->message, row->text));
		return;
	}
	g_assert_true(duration_parse(row->text, &duration, &error));
	g_assert_cmpint(duration, ==, row->milliseconds * MILLISECOND);
	g_autofree char *formatted = duration_format(duration);

	g_assert_cmpstr(formatted, ==, row->formatted);
}

static void test_sizes(void)
{
	g_autofree char *small = size_format(512 << 20), *large = size_format(7680LL << 20);

	g_assert_cmpstr(small, ==, "512 MiB");
	g_assert_cmpstr(large, ==, "7.5 GiB");
}

static const struct printable {
	const char *name, *text, *shown;
} printables[] = {
	{ "plain", "caf\xc3\xa9 \xe6\x97\xa5", "caf\xc3\xa9 \xe6\x97\xa5" },
	{ "escape", "\033[2J\n", "\\x1b[2J\\x0a" },
	{ "c1-control", "\xc2\x9b", "\\u009b" },
	{ "zero-width", "a\xe2\x80\x8b", "a\\u200b" },
	{ "invalid", "\x9b\xff", "\\x9b\\xff" },
	{ "cut-character", "\xe6\x97", "\\xe6\\x97" },
};

static void test_printable(gconstpointer data)
{
	const struct printable *row = data;
	g_autofree char *shown = text_printable(row->text);

	g_assert_cmpstr(shown, ==, row->shown);
}

static void test_an_endless_file(void)
{
	g_assert_null(file_read(AT_FDCWD, "/dev/zero"));
	g_assert_cmpint(errno, ==, EFBIG);
}

static void test_shorten(void)
{
	g_autofree char *fits = text_shorten("abcdef", 6), *cut = text_shorten("abcdefg", 6);
	g_autofree char *wide = text_shorten("ab\xc3\xa9\xc3\xa9z", 6);

	g_assert_cmpstr(fits, ==, "abcdef");
	g_assert_cmpstr(cut, ==, "abc...");
	g_assert_cmpstr(wide, ==, "ab...");
}

static const struct command_line {
	const char *name, *words, *outcome; /* the value of --gpus and the operands, or the error */
} command_lines[] = {
	{ "short", "run -n 2 -- ls -l", "2: ls -l" },
	{ "joined", "run -n2 ls -n 3", "2: ls -n 3" },
	{ "equals", "run --gpus=all ls", "all: ls" },
	{ "long", "run --gpus 4 --json ls", "4: ls" },
	{ "no-value", "run --gpus", "--gpus needs a value: N" },
	{ "needless-value", "run --json=1", "--json takes no value" },
	{ "unknown", "run --frob", "unknown option '--frob'" },
	{ "unknown-letter", "run -x", "unknown option '-x'" },
	{ "abbreviated", "run --gp 2", "unknown option '--gp'" },
};

static void test_command_line(gconstpointer data)
{
	const struct command_line *row = data;
	g_auto(GStrv) argv = g_strsplit(row->words, " ", -1);
	const char *gpus = NULL, *json = NULL;
	const Option options[] = {
		{ "gpus", 'n', "N", "", &gpus },
		{ "json", 0, NULL, "", &json },
		{ 0 },
	};
	g_autoptr(GError) error = NULL;
	char **operands = options_parse(&(Usage){ .wraps_command = true }, options, argv, &error);
	g_autofree char *rest = operands ? g_strjoinv(" ", operands) : NULL;
	g_autofree char *outcome =
		rest ? g_strjoin(": ", gpus, rest, NULL) : g_strdup(error->message);

	g_assert_cmpstr(outcome, ==, row->outcome);
}

static void test_the_journal_gets_no_name(void)
{
	struct stat facts;

	if (!g_test_subprocess()) {
		g_test_trap_subprocess(NULL, 0, 0);
		g_test_trap_assert_stderr("test-base: elsewhere\nin the journal\n");
		return;
	}
	g_assert_no_errno(fstat(STDERR_FILENO, &facts));
	g_autofree char *stream = g_strdup_printf("%lu:%lu", (unsigned long)facts.st_dev,
						  (unsigned long)facts.st_ino);

	g_setenv("JOURNAL_STREAM", "1:1", true);
	say_heed_journal();
	say("elsewhere");
	g_setenv("JOURNAL_STREAM", stream, true);
	say_heed_journal();
	say("in the journal");
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	ADD_ROWS("/duration", durations, test_duration)
	ADD_ROWS("/printable", printables, test_printable)
	ADD_ROWS("/options", command_lines, test_command_line)
	g_test_add_func("/sizes", test_sizes);
	g_test_add_func("/endless-file", test_an_endless_file);
	g_test_add_func("/shorten", test_shorten);
	g_test_add_func("/say/journal", test_the_journal_gets_no_name);
	return g_test_run();
}
