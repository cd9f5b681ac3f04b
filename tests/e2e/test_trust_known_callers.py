"""A walk ends where it meets the callers of the thread's previous sample. Words that only look the
same must not end it."""

import pytest

from support.programs import compile_text
from support.recording import load
from support.running import hotstack, need_source

# Either way, `shared` calls its leaf from one place and with one stack pointer. What `wide` has
# left on the stack lies untouched in the room that `shared` takes after `narrow`.
TWO_WAYS = """
#include <alloca.h>
#include "work.h"
#define SPIN for (volatile int i = 0; i < 100000; i++) continue
KEPT void under_wide(void) { SPIN; }
KEPT void under_narrow(void) { SPIN; }
KEPT int shared(void (*leaf)(void), int size)
{
    volatile char *room = alloca(size);
    room[0] = 1;
    leaf();
    return room[0];
}
#define WAY(name, leaf, own_size)                                                          \\
    KEPT int name(int whole_size)                                                          \\
    {                                                                                      \\
        volatile char room[own_size];                                                      \\
        room[0] = 1;                                                                       \\
        return shared(leaf, whole_size - own_size) + room[0];                              \\
    }
WAY(wide, under_wide, WIDE_SIZE)
WAY(narrow, under_narrow, 256)
int (*volatile ways[])(int) = { wide, narrow };
int main(void)
{
    for (volatile int turn = 0; clock() < CLOCKS_PER_SEC / 4; turn++)
        ways[turn % 2](4096);
}
"""


@pytest.mark.parametrize("wide_size", [256, 2048])
def test_a_frame_is_given_its_own_callers(tmp_path, wide_size):
    need_source("perf")
    program = compile_text(TWO_WAYS.replace("WIDE_SIZE", str(wide_size)), tmp_path)
    hotstack("record", "--source", "perf", "--rate", 4000, program, cwd=tmp_path)
    ways = {stack[stack.index("main"):][:4] for stack in load(tmp_path / "profile.hst").stacks
            if any(name.startswith("under_") for name in stack)}
    assert ways == {("main", "wide", "shared", "under_wide"),
                    ("main", "narrow", "shared", "under_narrow")}
