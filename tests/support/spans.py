"""Programs that use hotstack_marks.h, and what hotstack says of their spans."""

import json

from .profile_file import MARK, OPEN, PAUSE, Profile
from .programs import PROGRAMS, compile_program
from .running import ROOT, hotstack

INCLUDE = f"-I{ROOT / 'include'}"


def build_scenes(folder, *flags):
    """A path that starts in the folder of programs lets tests share one compilation."""
    return compile_program("marks/scenes.c", folder, PROGRAMS / "marks/elsewhere.c",
                           f"-I{PROGRAMS}/../../include", *flags, "-ldl")


def served(name="request", slow_ms=50):
    """99 requests of 2 ms, and then a slow one that waits for 20 ms in a "query" within it."""
    profile = Profile(command="server")
    thread = profile.thread("server")
    for start_ms in range(0, 297, 3):
        profile.sample("main;serve;fast", 1, thread)
        profile.sample("main;serve;fast", 1, thread)
        profile.sample("main;poll", 1, thread)
        profile.span(name, start_ms + 0.5, start_ms + 2.5, thread)
    profile.sample("main;serve;read", 30, thread, waiting=True)
    for _ in range(slow_ms - 30):
        profile.sample("main;serve;slow", 1, thread)
    end_ms = 297 + slow_ms
    profile.sample("main;poll", 1, thread, time_ns=(end_ms + 11) * 10**6)
    profile.span("query", 302.5, 322.5, thread)
    profile.span("cache full", 330, 330, thread, MARK)
    profile.span(name, 297.5, end_ms + 0.5, thread)
    profile.span("", end_ms + 1, end_ms + 9, thread, PAUSE)
    profile.span("shutdown", end_ms + 10, end_ms + 11, thread, OPEN)
    return profile


def span_report(*words):
    """The rows by name, with "mark: " before a mark's, and the losses that are not 0."""
    report = json.loads(hotstack("report", *words, "--by", "span", "--json").stdout)
    rows = {"mark: " * (row["kind"] == "mark") + row["name"]: row for row in report["rows"]}
    return rows, {cause: count for cause, count in report["span_losses"].items() if count}


def span_counts(*words):
    rows, losses = span_report(*words)
    return {name: row["count"] for name, row in rows.items()}, losses
