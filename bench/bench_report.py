"""How long `report` and a pprof export take on one and on ten million samples, a tenth of them
distinct."""

import json
import tempfile
from pathlib import Path

from figures import HOTSTACK, TOOLS, measure, show
from support.pprof import top  # type: ignore

VIEWS = ("--tree", "--inverted", "--by line", "--per-thread", "--callers component1::*")


def best_time(profile: Path, view: str = "") -> float:
    return min(measure([HOTSTACK, "report", profile, *view.split()]).wall_s for _ in range(3))


def measure_pprof(small: Path, large: Path) -> None:
    """`go tool pprof` needs minutes and gigabytes for the large one, so it checks the small one."""
    exported = small.with_suffix(".pprof")
    runs = [measure([HOTSTACK, "export", large, "-o", exported]) for _ in range(3)]
    show("pprof export, a million distinct stacks", min(run.wall_s for run in runs), "s", at_most=3)
    show("pprof export, peak memory", runs[0].peak_mb, "MB")
    show("pprof export, size", exported.stat().st_size / 1e6, "MB")

    measure([HOTSTACK, "export", small, "-o", exported])
    report = json.loads(measure([HOTSTACK, "report", small, "--json", "--limit", "0"]).stdout)
    ours = {row["name"]: (row["self"], row["total"]) for row in report["rows"]}
    assert top(exported, "-sample_index=samples") == ours


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, "small.hst"), Path(folder, "large.hst")
        measure([TOOLS / "make_profile", "1000000", "100000", small])
        measure([TOOLS / "make_profile", "10000000", "1000000", large])
        small_s, large_s = best_time(small), best_time(large)
        show("report, one million samples", small_s, "s", at_most=1)
        for view in VIEWS:
            show(f"report {view}, one million samples", best_time(small, view), "s", at_most=1)
        show("report, ten million samples", large_s, "s")
        show("report, ten million samples, peak memory",
             measure([HOTSTACK, "report", large]).peak_mb, "MB")
        show("report, time for ten times the input", large_s / small_s, "x", at_most=10)
        measure_pprof(small, large)


if __name__ == "__main__":
    main()
