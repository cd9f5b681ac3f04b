"""What the end-to-end tests share."""

from .graph import CallGraph
from .programs import PROGRAMS, compile_program, compile_text
from .recording import Recording, load, parse_folded, record
from .running import (
    AS_NOBODY, BUILD, HOTSTACK, ROOT, SANITIZED, hotstack, is_running, need, need_root,
    need_source, preloading, run, started, tool, unavailable, wait_until,
)
from .tolerance import statistical

__all__ = [
    "AS_NOBODY", "BUILD", "HOTSTACK", "PROGRAMS", "ROOT", "SANITIZED", "CallGraph", "Recording",
    "compile_program", "compile_text", "hotstack", "is_running", "load", "need", "need_root",
    "need_source", "parse_folded", "preloading", "record", "run", "started", "statistical",
    "tool", "unavailable", "wait_until",
]
