/* What the keys do. sheet_pages.c tells the user. */
#pragma once

#include "top/top.h"

/* Acts on all that has been typed. */
void keys_read(Top *top);
