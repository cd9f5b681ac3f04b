"""Profiles from both writers."""

from pathlib import Path

from support.running import hotstack
from support.scripted import application
from support.spans import served
from support.synthetic import example, tangled, with_memory
from support.woken import with_wakers


def make(folder: Path) -> None:
    path = example().save(folder / "example.hst")
    tangled(1).save(folder / "tangled.hst")
    with_memory().save(folder / "series.hst")
    with_wakers().save(folder / "wakers.hst")
    application("/src").save(folder / "script.hst")
    marked = served()
    marked.span_losses = [1, 2, 3]
    marked.save(folder / "spans.hst")
    hotstack("merge", path, path, "-o", folder / "merged.hst")
