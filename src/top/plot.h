/* Bars and traces. Each takes the room from the pen to its end. */
#pragma once

#include "top/canvas.h"
#include "top/history.h"

/* `level` is from 0 to 1. */
void plot_bar(Pen pen, Style style, double level);

/* On one line, with the newest sample on the right. */
void plot_line(Pen pen, Style style, const Trace *trace);

/* Load and memory side by side, under headings that name `subject`. */
void plot_pair(Pen pen, int height, const Traces *traces, const char *subject);
