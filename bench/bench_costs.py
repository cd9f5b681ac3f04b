"""What profiling costs: hotstack's two fast sources beside samply and perf, on the same work."""

import os
import statistics
import tempfile
from collections import defaultdict
from pathlib import Path

import profilers
from figures import PROGRAMS, ROOT, compare, measure, show
from profilers import Profiler

ROUNDS = 5
OWN_PROGRAMS = ROOT / "bench/programs"

PAUSE = "pause in the target"
CPU = "profiler CPU for a sample"
WAIT = "wait for named stacks"
MEMORY = "peak memory"
SLOWDOWN = "slowdown of a switching program"
SIZE = "file size for a sample"

# The unit, and the aim as a ratio to samply, with a warm cache.
AIMS = {PAUSE: ("us", 1), CPU: ("us", 0.2), WAIT: ("s", 0.07), MEMORY: ("MB", 0.35),
        SLOWDOWN: ("x", None), SIZE: ("bytes", 0.15)}


def one_round(profiler: Profiler, folder: Path, with_size: bool) -> dict[str, float]:
    steady = profiler([folder / "pauses", "2"], 5000, folder)
    pause_us, own_cpu_s, own_wall_s = steady.printed
    alone_us = float(measure([folder / "relay"]).stdout)
    figures = {
        PAUSE: pause_us,
        CPU: (steady.cpu_s - own_cpu_s) * 1e6 / steady.samples,
        WAIT: steady.wall_s - own_wall_s,
        MEMORY: steady.peak_mb,
        SLOWDOWN: profiler([folder / "relay"], 1000, folder).printed[0] / alone_us,
    }
    if with_size:
        compiling = profiler(["g++", "-O2", "-c", OWN_PROGRAMS / "heavy.cc"], 1000, folder)
        figures[SIZE] = compiling.file_bytes / compiling.samples
    return figures


def main() -> None:
    sources = ["bpf", "perf"] if os.geteuid() == 0 else ["perf"]
    ours = {f"{source} source, {cache} cache": profilers.hotstack(source, cache == "cold")
            for source in sources for cache in ("cold", "warm")}
    contestants: dict[str, Profiler] = {**ours, "samply": profilers.samply, "perf": profilers.perf}
    results: dict[tuple[str, str], list[float]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for program in ("pauses", "relay"):
            measure(["gcc", "-O2", "-g", "-pthread", f"-I{PROGRAMS}", OWN_PROGRAMS / f"{program}.c",
                     "-o", program], folder)
        one_round(ours["perf source, warm cache"], folder, True)  # to warm it
        # They take turns, so that a change in the machine's mood hits them alike.
        for number in range(ROUNDS):
            for contestant, profiler in contestants.items():
                for figure, value in one_round(profiler, folder, number == 0).items():
                    results[figure, contestant].append(value)

    medians = {key: statistics.median(values) for key, values in results.items()}
    for figure, (unit, aim) in AIMS.items():
        for contestant in ours:
            compare(f"{figure}: {contestant}", medians[figure, contestant], "samply",
                    medians[figure, "samply"], unit, at_most=aim if "warm" in contestant else None)
        show(f"{figure}: perf", medians[figure, "perf"], unit)


if __name__ == "__main__":
    main()
