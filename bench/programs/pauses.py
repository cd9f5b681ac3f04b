"""pauses.py SECONDS [recursive]: reads the clock under 40 frames, and times its own interruptions.

Prints the seconds for which it was held, and the CPU that it used."""

import sys
import time
from collections.abc import Callable

LEAST_PAUSE_S = 3e-6
DEPTH = 40


def watch_clock(seconds: float) -> float:
    held_s = 0.0
    earlier = time.perf_counter()
    end = earlier + seconds
    while earlier < end:
        now = time.perf_counter()
        held_s += now - earlier if now - earlier > LEAST_PAUSE_S else 0
        earlier = now
    return held_s


def level_0(seconds: float, depth: int = DEPTH - 2) -> float:
    return level_0(seconds, depth - 1) if depth else watch_clock(seconds)


# Each of these is a function of its own, since a profiler may read a repeated one only once.
outermost: Callable[[float], float] = watch_clock
for level in range(DEPTH - 1):
    names = {"inner": outermost}
    exec(f"def level_{level}(seconds): return inner(seconds)", names)
    outermost = names[f"level_{level}"]
if sys.argv[2:] == ["recursive"]:
    outermost = level_0
print(outermost(float(sys.argv[1])), time.process_time())
