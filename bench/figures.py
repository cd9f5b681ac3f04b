"""What the benchmarks share: where things are, timing a command, and printing a figure."""

import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
HOTSTACK = ROOT / "build/hotstack"
TOOLS = ROOT / "build/bench/tools"
PROGRAMS = ROOT / "tests/programs"

Command = Sequence[str | Path]


@dataclass
class Usage:
    """Of a command and the children that it waited for."""

    wall_s: float
    cpu_s: float
    peak_mb: float
    stdout: str


def measure(command: Command, folder: Path | None = None, stdin: Path | None = None) -> Usage:
    """Runs a command, which must succeed."""
    with (tempfile.NamedTemporaryFile("r") as peak, tempfile.TemporaryFile() as out,
          tempfile.TemporaryFile() as err, open(stdin or os.devnull, "rb") as given):
        # A forked child starts with this script's peak memory, so a small program forks it for us.
        timed: Command = ["time", "--quiet", "--format=%M", "--output", peak.name, *command]
        start = time.perf_counter()
        child = subprocess.Popen(timed, cwd=folder, stdin=given, stdout=out, stderr=err)
        _, status, usage = os.wait4(child.pid, 0)
        wall_s = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        if child.returncode:
            raise RuntimeError(f"{command} failed: {err.read().decode(errors='replace')}")
        return Usage(wall_s, usage.ru_utime + usage.ru_stime, int(peak.read()) / 1024,
                     out.read().decode(errors="replace"))


def with_cache(folder: Path | None) -> Command:
    """Goes before a command, to keep its cache of names in this folder, or to turn that off."""
    size = "500" if folder else "0"
    return ["env", f"XDG_CACHE_HOME={folder or ''}", f"HOTSTACK_SYMBOL_CACHE_MB={size}"]


def conda_prefix(name: str, *packages: str) -> Path:
    """The folder that holds these conda-forge packages."""
    command: Command = [ROOT / "scripts/conda-prefix", name, *packages]
    return Path(subprocess.check_output(command, text=True).strip())


def first_release(source: str) -> tuple[str, Path] | None:
    """Its version and its program. None, with a remark, where it cannot use that source."""
    version = (ROOT / "tests/releases/releases.txt").read_text().split()[0]
    program = ROOT / "build/releases" / version / "build/hotstack"
    if not program.exists():
        measure([ROOT / "tests/releases/run", "--collect-only"])
    with tempfile.TemporaryDirectory() as folder:
        trial = subprocess.run([program, "record", "--source", source, "true"], cwd=folder,
                               capture_output=True)
    if trial.returncode:
        print(f"beside {version}: NOT MEASURED, since its {source} source does not start here")
        return None
    return version, program


def _verdict(value: float, at_most: float | None, at_least: float | None) -> str:
    if at_most is not None:
        return f"aim <= {at_most:.3g}: {'met' if value <= at_most else 'MISSED'}"
    if at_least is not None:
        return f"aim >= {at_least:.5g}: {'met' if value >= at_least else 'MISSED'}"
    return ""


def show(name: str, value: float, unit: str, at_most: float | None = None,
         at_least: float | None = None) -> None:
    """Prints a figure that has no peer."""
    print(f"{name:58} {value:10.5g} {unit:6} {_verdict(value, at_most, at_least)}", flush=True)


def compare(name: str, ours: float, peer_name: str, peer: float, unit: str,
            at_most: float | None = None) -> None:
    """Prints a figure beside a peer's. `at_most` is the aim for ours divided by theirs."""
    ratio = ours / peer
    print(f"{name:58} {ours:10.4g} {unit:6} {peer_name} {peer:.4g}, ratio {ratio:.3f}"
          f"  {_verdict(ratio, at_most, None)}", flush=True)
