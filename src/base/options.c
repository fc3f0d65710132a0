#include "base/options.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

enum { FIRST_LONG = 256 }; /* getopt's code for row 0, above every letter */

/* man/generate.py reads this layout, and finds the help after two spaces. */
static void print_option(const Option *option)
{
	g_autofree char *letter = option->letter ? g_strdup_printf("-%c,", option->letter) : NULL;
	g_autofree char *name = g_strjoin(" ", option->name, option->argument, NULL);

	printf("  %3s --%-16s  %s\n", letter ?: "", name, option->help);
}

static G_NORETURN void exit_with_help(const Usage *usage, const Option *options)
{
	printf("Usage: %s\n\n%s\n\nOptions:\n", usage->synopsis, usage->description);
	for (; options->name; options++)
		print_option(options);
	print_option(&(Option){ .name = "help", .letter = 'h', .help = "Show this help" });
	printf("\nExamples:\n%s\n", usage->examples);
	exit(EXIT_SUCCESS);
}

static const Option *find(const Option *options, int code)
{
	for (int row = 0; options[row].name; row++)
		if (code == FIRST_LONG + row || (code && code == options[row].letter))
			return &options[row];
	return NULL;
}

/* getopt takes any unique prefix, which a later option would then make ambiguous. */
static bool is_spelt_out(const Option *option, const char *word)
{
	return strcspn(word, "=") == strlen("--") + strlen(option->name);
}

static bool take(const Option *options, int code, char **argv, GError **error)
{
	const char *word = argv[optind - (optarg == argv[optind - 1] ? 2 : 1)];
	const Option *option = find(options, code == ':' || code == '?' ? optopt : code);

	if (code == ':' && option)
		return fail(error, ERROR_INVALID, "%s needs a value: %s", word, option->argument);
	if (code == '?' && option)
		return fail(error, ERROR_INVALID, "--%s takes no value", option->name);
	if (!option && optopt && optopt != 'h')
		return fail(error, ERROR_INVALID, "unknown option '-%c'", optopt);
	if (!option || (code >= FIRST_LONG && !is_spelt_out(option, word)))
		return fail(error, ERROR_INVALID, "unknown option '%s'", word);
	if (option->values)
		g_ptr_array_add(option->values, g_strdup(optarg));
	else
		*option->value = option->argument ? optarg : option->name;
	return true;
}

char **options_parse(const Usage *usage, const Option *options, char **argv, GError **error)
{
	g_autoptr(GString) letters = g_string_new(usage->wraps_command ? "+:h" : ":h");
	g_autoptr(GArray) names = g_array_new(TRUE, TRUE, sizeof(struct option));
	const struct option help = { .name = "help", .val = 'h' };
	const int argc = (int)g_strv_length(argv);
	int code;

	for (int row = 0; options[row].name; row++) {
		const Option *option = &options[row];
		struct option name = { option->name, !!option->argument, NULL, FIRST_LONG + row };

		g_array_append_val(names, name);
		if (option->letter)
			g_string_append_printf(letters, "%c%s", option->letter,
					       option->argument ? ":" : "");
	}
	g_array_append_val(names, help);

	optind = optopt = 0;
	while ((code = getopt_long(argc, argv, letters->str, (void *)names->data, NULL)) >= 0) {
		if (code == 'h')
			exit_with_help(usage, options);
		if (!take(options, code, argv, error))
			return NULL;
	}
	return argv + optind;
}

bool options_expect_end(char **operands, GError **error)
{
	return !*operands || fail(error, ERROR_INVALID, "unexpected argument '%s'", *operands);
}
