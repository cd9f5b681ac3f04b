// Windows's clock() is the wall clock, so on a busy machine a program that runs by it gets little
// done. This one counts its own calls, which makes the amount of work fixed.
#pragma once

#include <time.h>

static clock_t clock_calls;

#define clock() (++clock_calls)
