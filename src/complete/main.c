/*
 * complete PROGRAM WORD...: what the shells' completion calls, with the words up to the cursor.
 *
 * It prints a line for each way to finish the last word: the whole word, unquoted, then a tab and a
 * description. Or it leaves the job to the shell, in one line with no tab: "files", "directories",
 * or "command N" if the user's own command starts N words after PROGRAM.
 *
 * It starts no daemon, and gives up on whatever is slow.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/json.h"
#include "base/text.h"
#include "complete/offer.h"
#include "complete/topic.h"

enum { PATIENCE_S = 2 };

/* Where the words before the last have led. */
typedef struct {
	const Topic *topic;
	const char *const *operand; /* the next that it takes */
	const Option *awaited;	    /* the option whose value comes next */
	bool options_ended;
	bool naming; /* after "help", only a command's name follows */
} Place;

static const Topic *find_topic(const Topic *topics, const char *name)
{
	for (; topics->name; topics++)
		if (g_str_equal(topics->name, name))
			return topics;
	return NULL;
}

static const Option *find_with_value(const Topic *topic, const char *word, size_t length)
{
	for (const Option *option = topic->options; option->name; option++) {
		g_autofree char *name = g_strconcat("--", option->name, NULL);

		if (option->argument &&
		    ((length == strlen(name) && strncmp(word, name, length) == 0) ||
		     (length == 2 && word[1] == option->letter)))
			return option;
	}
	return NULL;
}

static bool is_option(const Place *place, const char *word)
{
	return *word == '-' && !place->options_ended;
}

static bool starts_command(const Place *place, const char *word)
{
	return !place->awaited && !is_option(place, word) && text_same(*place->operand, "--");
}

/* False if nothing can follow. */
static bool pass(Place *place, const char *word)
{
	const Topic *commands = place->topic->commands;

	if (place->awaited) {
		place->awaited = NULL;
	} else if (is_option(place, word)) {
		place->options_ended = g_str_equal(word, "--");
		place->awaited = find_with_value(place->topic, word, strlen(word));
	} else if (commands && g_str_equal(word, "help")) {
		place->naming = true;
	} else if (commands) {
		place->topic = place->naming ? NULL : find_topic(commands, word);
		place->operand = place->topic ? place->topic->operands : NULL;
	} else if (*place->operand) {
		place->operand++;
	}
	return place->topic;
}

static void offer_options(const Topic *topic, const char *typed)
{
	const size_t length = strcspn(typed, "=");
	const Option *joined = typed[length] ? find_with_value(topic, typed, length) : NULL;
	g_autofree char *lead = g_strndup(typed, length + 1);

	if (joined)
		offer_values(&(Word){ lead, typed + length + 1 }, joined->name, joined->argument);
	for (const Option *option = topic->options; option->name; option++) {
		g_autofree char *name = g_strconcat("--", option->name, NULL);

		offer(&(Word){ "", typed }, name, option->help);
	}
}

static void finish(const Place *place, const char *typed)
{
	const Word word = { "", typed };

	if (place->awaited)
		offer_values(&word, place->awaited->name, place->awaited->argument);
	else if (is_option(place, typed) || (!*place->operand && !place->options_ended))
		offer_options(place->topic, typed);
	else if (place->topic->commands)
		for (const Topic *command = place->topic->commands; command->name; command++)
			offer(&word, command->name, command->summary);
	else if (*place->operand)
		offer_values(&word, NULL, *place->operand);
}

/* The word comes as it was typed, so a quote may still be open. Nothing in it is expanded. */
static char *unquote(const char *typed)
{
	g_autofree char *single = g_strconcat(typed, "'", NULL);
	g_autofree char *double_ = g_strconcat(typed, "\"", NULL);

	return g_shell_unquote(typed, NULL)
		       ?: g_shell_unquote(single, NULL) ?: g_shell_unquote(double_, NULL) ?: g_strdup(typed);
}

static void give_up(int number)
{
	_exit(EXIT_FAILURE);
}

int main(int argc, char **argv)
{
	g_autofree char *program = g_path_get_basename(argc > 2 ? argv[1] : "");
	Place place = { find_topic(programs, program) };

	if (!place.topic) {
		say("this is for the shells to call, as: complete PROGRAM WORD...");
		return EXIT_USAGE;
	}
	signal(SIGALRM, give_up);
	alarm(PATIENCE_S);
	setlinebuf(stdout);
	json_init();
	g_autofree char *typed = unquote(argv[argc - 1]);

	place.operand = place.topic->operands;
	for (int i = 2; i < argc; i++) {
		if (starts_command(&place, argv[i])) {
			printf("command %d\n", i - 1);
			return EXIT_SUCCESS;
		}
		if (i < argc - 1 && !pass(&place, argv[i]))
			return EXIT_SUCCESS;
	}
	finish(&place, typed);
	alarm(0);
	return EXIT_SUCCESS;
}
