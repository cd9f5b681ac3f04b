"""Runs a command under hotstack, perf or samply, up to the point where named stacks exist."""

import gzip
import json
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from figures import HOTSTACK, Command, Usage, conda_prefix, measure, with_cache

PARANOIA = "/proc/sys/kernel/perf_event_paranoid"


@dataclass
class Outcome:
    """The costs cover the command and every step of the profiler."""

    steps: list[Usage]
    samples: int
    file_bytes: int

    @property
    def printed(self) -> list[float]:
        return [float(word) for word in self.steps[0].stdout.split()]

    @property
    def cpu_s(self) -> float:
        return sum(step.cpu_s for step in self.steps)

    @property
    def wall_s(self) -> float:
        return sum(step.wall_s for step in self.steps)

    @property
    def peak_mb(self) -> float:
        return max(step.peak_mb for step in self.steps)


Profiler = Callable[[Command, int, Path], Outcome]


def hotstack(source: str, is_cold: bool = False) -> Profiler:
    """Its cache of names lies in the run's folder, and is emptied first if it is to be cold."""
    def profile(command: Command, rate_hz: int, folder: Path) -> Outcome:
        cache = folder / ("cold-cache" if is_cold else "warm-cache")
        if is_cold:
            shutil.rmtree(cache, ignore_errors=True)
        steps = [measure([*with_cache(cache), HOTSTACK, "record", "--quiet", "--source", source,
                          "--rate", str(rate_hz), "--", *command], folder),
                 measure([HOTSTACK, "export", "--format", "folded"], folder)]
        samples = sum(int(line.rsplit(" ", 1)[1]) for line in steps[1].stdout.splitlines())
        return Outcome(steps, samples, (folder / "profile.hst").stat().st_size)
    return profile


def perf_record(command: Command, rate_hz: int, folder: Path, stack_bytes: int = 32000) -> Usage:
    """By default it copies as much stack as samply does."""
    return measure(["perf", "record", "--quiet", "--no-buildid-cache", "--event", "cpu-clock",
                    "--freq", str(rate_hz), f"--call-graph=dwarf,{stack_bytes}", "--", *command],
                   folder)


def perf(command: Command, rate_hz: int, folder: Path) -> Outcome:
    steps = [perf_record(command, rate_hz, folder),
             measure(["perf", "script", "--no-inline", "--fields", "event,ip,sym"], folder)]
    return Outcome(steps, steps[1].stdout.count("cpu-clock"), (folder / "perf.data").stat().st_size)


def samply(command: Command, rate_hz: int, folder: Path) -> Outcome:
    """Without a PMU, samply 0.13 gives up if the paranoia setting reads over 1, even for root. So
    root runs it in a private mount namespace where that file reads 1; the setting itself stays."""
    wrapper: Command = []
    if os.geteuid() == 0:
        (folder / "paranoia").write_text("1\n")
        script = f'mount --bind paranoia {PARANOIA}; exec "$@"'
        wrapper = ["unshare", "--mount", "sh", "-ec", script, "-"]
    program = conda_prefix("samply", "samply=0.13.1") / "bin/samply"
    step = measure([*wrapper, program, "record", "--save-only", "--unstable-presymbolicate",
                    "--rate", str(rate_hz), "--output", "samply.json.gz", "--", *command], folder)
    threads = json.loads(gzip.decompress((folder / "samply.json.gz").read_bytes()))["threads"]
    samples = sum(sum(thread["samples"]["weight"]) for thread in threads)
    return Outcome([step], samples, sum(file.stat().st_size for file in folder.glob("samply.*")))
