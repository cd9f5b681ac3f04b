"""A perf map that is written at exit names only the code that it lists."""

from pathlib import Path

import pytest

from support import compile_program, record, statistical
from support.scenes import only_x86

REUSED = "[generated: address reused]"

pytestmark = only_x86


def record_change(folder, change, **options):
    recording = record(folder, compile_program("names/exit_mapper.c", folder), change, **options)
    Path(f"/tmp/perf-{int(recording.stdout)}.map").unlink()
    return recording


@pytest.mark.parametrize("change, source", [
    ("replaced", "bpf"), ("replaced", "perf"), ("replaced", "ptrace"), ("covered", None),
])
def test_freed_code_does_not_take_the_name_of_its_successor(tmp_path, change, source):
    recording = record_change(tmp_path, change, source=source)
    assert recording.count("call_a", "jit_b") == 0
    assert recording.count("call_a", REUSED)
    with statistical():
        assert recording.count("call_b", "jit_b") > 0.7 * recording.count("call_b")


@pytest.mark.parametrize("change", ["patched", "followed"])
def test_code_that_stays_keeps_its_name(tmp_path, change):
    recording = record_change(tmp_path, change)
    assert recording.count("call_a", "jit_a") and recording.count("call_b", "jit_a")
    assert recording.count(REUSED) == 0


def test_a_late_map_that_is_written_twice_gives_no_wrong_name(tmp_path):
    recording = record_change(tmp_path, "listed")
    assert recording.count("call_a", "jit_b") == recording.count("call_b", "jit_a") == 0
    assert recording.count("call_a", REUSED) and recording.count("call_b", REUSED)
