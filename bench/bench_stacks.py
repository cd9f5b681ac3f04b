"""How long `stacks` takes for 200 threads, beside gdb's `thread apply all bt`."""

import statistics
import subprocess
import tempfile
from pathlib import Path

from figures import HOTSTACK, PROGRAMS, Usage, compare, measure, with_cache

ROUNDS = 5
WORKERS = 199


def take_turns(pid: str) -> tuple[list[Usage], list[Usage]]:
    ours, theirs = [], []
    for _ in range(ROUNDS):
        ours.append(measure([*with_cache(None), HOTSTACK, "stacks", "-p", pid]))
        theirs.append(measure(["gdb", "-nx", "-batch", "-p", pid, "-ex", "thread apply all bt"]))
        assert ours[-1].stdout.count("(worker)") == theirs[-1].stdout.count(" run_job ") == WORKERS
    return ours, theirs


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        measure(["gcc", "-O2", "-g", "-pthread", PROGRAMS / "hung/locks.c", "-o", "locks"], folder)
        with subprocess.Popen([folder / "locks", "crowd", str(WORKERS)],
                              stdout=subprocess.PIPE) as target:
            try:
                assert target.stdout and target.stdout.readline()
                ours, theirs = take_turns(str(target.pid))
            finally:
                target.kill()
    for label, field, unit, aim in (("wait", "wall_s", "s", 1 / 5), ("CPU", "cpu_s", "s", None),
                                    ("peak memory", "peak_mb", "MB", None)):
        mine, peer = (statistics.median(getattr(usage, field) for usage in runs)
                      for runs in (ours, theirs))
        compare(f"stacks of 200 threads: {label}", mine, "gdb", peer, unit, at_most=aim)


if __name__ == "__main__":
    main()
