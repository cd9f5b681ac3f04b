// Leaves three frames by longjmp. Stepping begins at the int3.
#include <setjmp.h>
#include <unistd.h>

#include "work.h"

static jmp_buf start;
static volatile int depth;

KEPT void descend(int step)
{
    depth += step;
    if (depth % 3 == 0)
        longjmp(start, 1);
    if (depth > 0)
        descend(1);
    depth++;
}

KEPT static void jump_back(void)
{
    if (setjmp(start) == 0)
        descend(1);
}

int main(void)
{
    jump_back(); // binds the library's functions
    __asm__ volatile("int3");
    jump_back();
    _exit(0);
}
