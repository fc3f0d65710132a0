/* Drawing a panel. */
#pragma once

#include "top/panel.h"

/* Fits its columns to the screen, and returns the lines that it could use, up to `enough`. */
int grid_lay_out(Panel *panel, int width, int enough);

/* The lines that it needs for one row. */
int grid_least_height(const Panel *panel);

/* Scrolls it as far as its selection needs. */
void grid_draw(Panel *panel, Pen pen, int height, bool focused);
