"""Programs that use hotstack_marks.h, and what hotstack says of their spans."""

import json

from .programs import PROGRAMS, compile_program
from .running import ROOT, hotstack

INCLUDE = f"-I{ROOT / 'include'}"


def build_scenes(folder, *flags):
    """A path that starts in the folder of programs lets tests share one compilation."""
    return compile_program("marks/scenes.c", folder, PROGRAMS / "marks/elsewhere.c",
                           f"-I{PROGRAMS}/../../include", *flags, "-ldl")


def span_report(*words):
    """The rows by name, with "mark: " before a mark's, and the losses that are not 0."""
    report = json.loads(hotstack("report", *words, "--by", "span", "--json").stdout)
    rows = {"mark: " * (row["kind"] == "mark") + row["name"]: row for row in report["rows"]}
    return rows, {cause: count for cause, count in report["span_losses"].items() if count}


def span_counts(*words):
    rows, losses = span_report(*words)
    return {name: row["count"] for name, row in rows.items()}, losses
