// One function, called WORK. Builds differ in nothing else, unless they are given a FRAME_SIZE.
#include "work.h"

#ifndef FRAME_SIZE
#define FRAME_SIZE 16
#endif

#ifdef PADDING
const char padding[PADDING] = { 1 };
#endif

KEPT void WORK(double seconds)
{
    volatile char frame[FRAME_SIZE];
    frame[0] = 0;
    spend(seconds);
}

void (*const entry)(double) = WORK;
