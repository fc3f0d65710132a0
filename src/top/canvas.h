/*
 * The terminal. All text here is printable UTF-8, as text_printable makes it; where the locale
 * cannot show a character, an ASCII one stands in. Colour never carries a meaning alone.
 */
#pragma once

#include "base/error.h"

typedef enum { PLAIN, FAINT, STRONG, TITLE, BADGE, GOOD, CAUTION, BAD, ALARM, LOAD, MEMORY } Style;

/* Takes over the terminal, or says why it cannot. */
bool canvas_open(GError **error);
void canvas_close(void);

/* How many columns a text takes. */
int canvas_measure(const char *text);

/* The text in lines of that width, broken at spaces where it can be. The last may be longer. */
GPtrArray *canvas_wrap(const char *text, int width, unsigned most_lines);

/* Writes from left to right, and never in or past the column `end`. */
typedef struct {
	int y, x, end;
	bool faded; /* everything is FAINT */
} Pen;

/* These mark a cut with an ellipsis. */
void pen_text(Pen *pen, Style style, const char *text);
void pen_print(Pen *pen, Style style, const char *format, ...) G_GNUC_PRINTF(3, 4);

void pen_repeat(Pen *pen, Style style, const char *character, int times);

/*
 * A rule to the pen's end, with a title on its left and, unless that is NULL, a remark on its
 * right.
 */
void pen_heading(Pen pen, Style style, const char *title, const char *remark);
