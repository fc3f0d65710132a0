/* Drawing a panel. */
#pragma once

#include "top/panel.h"

/* Fits its columns to the screen, and returns the lines that it could use, up to `enough`. */
int table_lay_out(Panel *panel, int width, int enough);

/* The lines that it needs for one row. */
int table_least_height(const Panel *panel);

/* Scrolls it as far as its selection needs. */
void table_draw(Panel *panel, Pen pen, int height, bool focused);
