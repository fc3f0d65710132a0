/* What the shell is offered for the word at the cursor. main.c describes the output. */
#pragma once

typedef struct {
	const char *lead;  /* "--label=", or "" */
	const char *typed; /* the rest of the word */
} Word;

/* Prints it if it starts with what is typed. The description may be NULL. */
void offer(const Word *word, const char *text, const char *description);

/* The values of an option; or with no option, of an operand. `argument` is as the help has it. */
void offer_values(const Word *word, const char *option, const char *argument);
