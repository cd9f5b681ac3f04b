"""What script frames cost: beside py-spy in Python, and in a native program beside the first
release, which read none."""

import os
import shutil
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

import profilers
from figures import HOTSTACK, ROOT, Command, compare, conda_prefix, first_release, measure
from profilers import Outcome

ROUNDS = 5
START_ROUNDS = 40
RATE_HZ = 1000
PAUSES: Command = ["/usr/bin/python3", "pauses.py", "2"]
WORKLOADS: dict[str, Command] = {"one function that calls itself": [*PAUSES, "recursive"],
                                 "40 different functions": PAUSES}
AS_NOBODY: Command = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def count_samples(folded: str) -> int:
    """Only those that have the script's frames."""
    return sum(int(line.rsplit(" ", 1)[1]) for line in folded.splitlines() if "level_0" in line)


def as_ordinary_user(workload: Command, folder: Path) -> Outcome:
    prefix = AS_NOBODY if os.geteuid() == 0 else []
    steps = [measure([*prefix, "./hotstack", "record", "--quiet", "--rate", str(RATE_HZ), "-o",
                      "user.hst", "--", *workload], folder),
             measure([HOTSTACK, "export", "user.hst", "--format", "folded"], folder)]
    return Outcome(steps, count_samples(steps[1].stdout), 0)


def with_bpf(workload: Command, folder: Path) -> Outcome:
    outcome = profilers.hotstack("bpf")(workload, RATE_HZ, folder)
    return Outcome(outcome.steps, count_samples(outcome.steps[1].stdout), 0)


def bare_timer(workload: Command, folder: Path) -> Outcome:
    step = measure(["perf", "record", "--quiet", "--no-buildid", "--event", "cpu-clock", "--freq",
                    str(RATE_HZ), "--", *workload], folder)
    samples = measure(["perf", "script", "--fields", "tid"], folder).stdout.split()
    return Outcome([step], len(samples), 0)


def bare_stops(workload: Command, folder: Path) -> Outcome:
    step = measure(["./bare_stops", *workload], folder)
    return Outcome([step], int(step.stdout.split()[-1]), 0)


def py_spy(workload: Command, folder: Path) -> Outcome:
    """It can exit with 1 after a good recording, if its child has been reaped already."""
    program = conda_prefix("py-spy", "py-spy") / "bin/py-spy"
    step = measure(["sh", "-c", '"$@" | grep "^[0-9]"', "-", program, "record", "--native",
                    "--format", "raw", "--rate", str(RATE_HZ), "--output", "spy.txt", "--",
                    *workload], folder)
    return Outcome([step], count_samples((folder / "spy.txt").read_text()), 0)


def compare_in_python(workload: Command, folder: Path) -> None:
    # Each with its aims for the pause and the CPU, as ratios to py-spy.
    ours: dict[str, tuple[Callable[[Command, Path], Outcome], float, float | None]] = {
        "ordinary user": (as_ordinary_user, 0.15, None)}
    if os.geteuid() == 0:
        ours["bpf source"] = (with_bpf, 0.07, 0.05)
    floors = {"floor, a timer that copies nothing": bare_timer,
              "floor, a stop that reads nothing": bare_stops}
    contestants = {name: entry[0] for name, entry in ours.items()} | floors | {"py-spy": py_spy}
    pauses_us: dict[str, list[float]] = {name: [] for name in contestants}
    cpus_us: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(ROUNDS):
        for name, contestant in contestants.items():
            outcome = contestant(workload, folder)
            held_s, own_cpu_s = outcome.printed[:2]
            pauses_us[name].append(held_s * 1e6 / outcome.samples)
            cpus_us[name].append((outcome.cpu_s - own_cpu_s) * 1e6 / outcome.samples)
    for name, (_, pause_aim, cpu_aim) in ours.items():
        for figure, values, aim in [("pause in Python", pauses_us, pause_aim),
                                    ("profiler CPU for a sample", cpus_us, cpu_aim)]:
            compare(f"{figure}: {name}", statistics.median(values[name]), "py-spy",
                    statistics.median(values["py-spy"]), "us", at_most=aim)
    for name in floors:
        compare(f"pause in Python: {name}", statistics.median(pauses_us[name]), "py-spy",
                statistics.median(pauses_us["py-spy"]), "us")


def compare_native_start(folder: Path) -> None:
    if not (found := first_release("bpf" if os.geteuid() == 0 else "perf")):
        return
    version, release = found
    rounds = [[measure([program, "record", "--quiet", "true"], folder).cpu_s * 1e3
               for program in (HOTSTACK, release)] for _ in range(START_ROUNDS)]
    ours_ms, release_ms = (statistics.median(column) for column in zip(*rounds))
    compare("CPU to record a native program that exits at once", ours_ms, version, release_ms, "ms")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o777)
        shutil.copy(HOTSTACK, folder)
        shutil.copy(ROOT / "bench/programs/pauses.py", folder)
        measure(["gcc", "-O2", ROOT / "bench/programs/bare_stops.c", "-o", "bare_stops"], folder)
        for title, workload in WORKLOADS.items():
            print(f"Under {title}:")
            compare_in_python(workload, folder)
        compare_native_start(folder)


if __name__ == "__main__":
    main()
