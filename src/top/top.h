/* The state of the program, which keys change and the screen shows. */
#pragma once

#include "top/feed.h"
#include "top/panel.h"

enum { PANELS = 4 };

typedef struct {
	Scene scene;
	Feed feed;
	Panel panels[PANELS];
	int focus;
	bool zoomed;
	Panel page; /* the help or details, over the others; it has no sheet while there is none */

	GString *filter;
	bool typing; /* the filter */

	char *question;	 /* that awaits a yes, or NULL */
	char *doomed;	 /* the id of the lease that it is about, or that is being released */
	Errand *release; /* or NULL */
	char *notice;	 /* shown until the next key, or NULL */
	bool quitting;
} Top;

void top_init(Top *top);
void top_clear(Top *top);

/* Makes the tables anew. It must follow each change of the scene. */
void top_fill(Top *top);

/* Moves the focus to the next panel that is wanted: forwards for 1, and backwards for -1. */
void top_turn_focus(Top *top, int step);

/* With NULL, closes the page. */
void top_open_page(Top *top, const Sheet *sheet);

/* Releasing the selected lease: the question, the user's answer, and the daemon's. */
void top_propose_release(Top *top);
void top_decide_release(Top *top, bool yes);
void top_finish_release(Top *top);
