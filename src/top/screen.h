/* Where everything goes: a summary, the panels and charts, and a line of keys. */
#pragma once

#include "top/top.h"

void screen_draw(Top *top);
