"""What a virtual machine's frames cost: the target, beside its own profiler; and hotstack, beside a
native stack as deep. The target is a program like programs/pauses.js."""

import os
import signal
import statistics
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from figures import HOTSTACK, PROGRAMS, ROOT, Command, compare, measure

RATE_HZ = 1000
RECORD: Command = [HOTSTACK, "record", "--quiet", "--rate", str(RATE_HZ)]
SOURCES = ["bpf", "perf"] if os.geteuid() == 0 else ["perf"]
BARE_TIMER: Command = ["perf", "record", "--quiet", "--no-buildid", "--event", "cpu-clock",
                       "--freq", str(RATE_HZ), "--"]

RUN_S = 2
LOSS_ROUNDS = 7
WINDOWS_PER_S = 100
WARM_UP_S = 2
SETTLING_S = 0.15  # for the samples of the last spell, and for checks that have lapsed since
CPU_ROUNDS = 11
CPU_ROUND_S = 0.5  # the profile is flushed about this often

Stacks = Counter[tuple[str, ...]]


@dataclass
class OwnProfiler:
    name: str
    flags: Command
    real_rate_hz: Callable[[Path], float]  # from what its last run left in the folder


def recorded_stacks(folder: Path) -> Stacks:
    stacks: Stacks = Counter()
    for line in measure([HOTSTACK, "export", "--format", "folded"], folder).stdout.splitlines():
        names, count = line.rsplit(" ", 1)
        stacks[tuple(names.split(";"))] += int(count)
    return stacks


def lost_us_per_s(profiler: Command, target: Command, folder: Path, is_whole: bool) -> float:
    """The time that the target loses in each second, once it has warmed up.

    The whole loss is with everything on one processor, so that the profiler's own threads count.
    Its windows are then long enough for work that is done in batches, and the exit counts too."""
    pinning: Command = ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0)))]
    timed: Command = ["sh", "-c", '"$@" && date +%s.%N', "-", *target, str(RUN_S)]
    printed = measure([*(pinning if is_whole else []), *profiler, *timed], folder).stdout
    *held_us, end_ms, exit_s = map(float, printed.split())
    size = WINDOWS_PER_S // 4 if is_whole else 1
    windows = [statistics.mean(held_us[start:start + size])
               for start in range(WINDOWS_PER_S // 2, len(held_us), size)]
    exit_us = exit_s * 1e6 - end_ms * 1e3
    return statistics.median(windows) * WINDOWS_PER_S + (exit_us / RUN_S if is_whole else 0)


def compare_slowdowns(machine: Command, program: Command, own: OwnProfiler, folder: Path) -> None:
    """Each loss is less that with no profiler, and for one sample at the profiler's real rate. The
    machine's own interruptions vary by as much, so all take turns."""
    plain: Command = [*machine, *program]
    ours: dict[str, Command] = {f"{source} source": [*RECORD, "--source", source, "--"]
                                for source in SOURCES}
    for figure, is_whole in [("pause", False), ("whole loss on one processor", True)]:
        others = ours | ({} if is_whole else {"floor, a timer that copies nothing": BARE_TIMER})
        losses_us: dict[str, list[float]] = {name: [] for name in [own.name, *others]}
        for _ in range(LOSS_ROUNDS):
            idle_us = lost_us_per_s([], plain, folder, is_whole)
            lost_us = lost_us_per_s([], [*machine, *own.flags, *program], folder, is_whole)
            losses_us[own.name].append((lost_us - idle_us) / own.real_rate_hz(folder))
            for name, profiler in others.items():
                lost_us = lost_us_per_s(profiler, plain, folder, is_whole)
                losses_us[name].append((lost_us - idle_us) / RATE_HZ)
        own_us = statistics.median(losses_us.pop(own.name))
        for name, rounds_us in losses_us.items():
            lost_us = statistics.median(rounds_us)
            if min(lost_us, own_us) <= 0:
                print(f"{figure}: {name}: NOT MEASURED, since the machine is too busy")
                continue
            compare(f"{figure}: {name}", lost_us, own.name, own_us, "us",
                    at_most=1 if name in ours else None)


def cpu_s(process: subprocess.Popen[bytes]) -> float:
    """Of all its threads. The clock's number is what clock_getcpuclockid gives."""
    return time.clock_gettime(~process.pid << 3 | 2)


@contextmanager
def recording(source: str, command: Command, folder: Path) -> Iterator[Callable[[], float]]:
    """Gives a function that lets the target run for a spell, and gives the profiler's microseconds
    for a sample. It has warmed up, so what is paid once is left out."""
    def run_spell() -> float:
        target.send_signal(signal.SIGCONT)
        time.sleep(SETTLING_S)
        recorder_s, target_s = cpu_s(recorder), cpu_s(target)
        time.sleep(CPU_ROUND_S)
        cost_us = 1e6 * (cpu_s(recorder) - recorder_s) / ((cpu_s(target) - target_s) * RATE_HZ)
        target.send_signal(signal.SIGSTOP)
        return cost_us

    with subprocess.Popen([*command, "600"], cwd=folder) as target, subprocess.Popen(
            [*RECORD, "--source", source, "-o", f"{target.pid}.hst", "-p", str(target.pid)],
            cwd=folder) as recorder:
        try:
            time.sleep(WARM_UP_S)
            target.send_signal(signal.SIGSTOP)
            yield run_spell
        finally:
            target.kill()


def compare_cpu(command: Command, folder: Path) -> None:
    """The two take turns, since the machine's speed changes from second to second. The round with
    the median ratio counts."""
    measure(["gcc", "-O2", "-g", f"-I{PROGRAMS}", ROOT / "bench/programs/pauses.c", "-o", "pauses"],
            folder)
    for source in [*SOURCES, "ptrace"]:
        with (recording(source, command, folder) as run_machine,
              recording(source, [folder / "pauses"], folder) as run_native):
            rounds = [(run_machine(), run_native()) for _ in range(CPU_ROUNDS)]
        ours_us, native_us = sorted(rounds, key=lambda pair: pair[0] / pair[1])[CPU_ROUNDS // 2]
        compare(f"profiler CPU for a sample: {source} source", ours_us, "native", native_us, "us",
                at_most=2)
