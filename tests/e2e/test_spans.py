"""Records programs that use hotstack_marks.h, or write marker files."""

import os
import re
import subprocess
import sys

import pytest
from support import (PROGRAMS, ROOT, compile_program, compile_text, hotstack, load, need, need_root,
                     record, run, started, statistical)
from support.crew import HOSTILE_NAME, HOSTILE_SHOWN
from support.profile_file import load as load_file
from support.spans import INCLUDE, build_scenes, span_counts, span_report

SOURCES = ["bpf", "perf", "ptrace"]
SERVED = {"request": 20, "hit": 18, "miss": 2, "mark: served": 1}
slow = pytest.mark.slow


def quick_on(source):
    return [pytest.param(it, marks=[] if it == source else slow) for it in SOURCES]


def times(factor):
    return {name: factor * count for name, count in SERVED.items()}


@pytest.fixture
def scenes(tmp_path):
    return build_scenes(tmp_path)


def check_misses(*words, count):
    """Only a sample that is taken in the microsecond of a beginning or an end may be misplaced."""
    inside = load(*words, "--span", "miss")
    with statistical():
        assert inside.count("slow_path") == pytest.approx(40 * count, rel=0.25)
        assert inside.total - inside.count("slow_path") <= 2


@pytest.mark.parametrize("source, as_nobody", [
    ("bpf", False), ("perf", True), ("ptrace", True)])
def test_spans_of_two_threads_and_a_pause(tmp_path, scenes, source, as_nobody):
    recording = record(tmp_path, scenes, "requests", source=source, as_nobody=as_nobody)
    assert span_counts(recording.path) == (times(2), {})
    assert recording.count("set_up") == 0
    assert recording.info["paused_s"] >= 0.05
    assert "paused sampling for" in recording.stderr and "80 spans and 2 marks" in recording.stderr
    assert span_report(recording.path)[0]["miss"]["median_s"] >= 0.04
    check_misses(recording.path, count=4)
    with statistical():
        assert float(re.search(r"cover ([\d.]+)%", recording.stderr)[1]) > 88


@pytest.mark.parametrize("source", quick_on("bpf"))
def test_a_forked_child_inherits_a_pause_but_no_span(tmp_path, scenes, source):
    recording = record(tmp_path, scenes, "forks", source=source)
    assert span_counts(recording.path) == ({**SERVED, "parent": 1}, {"unbegun": 1})
    assert recording.count("set_up") == 0
    assert load(recording.path, "--span", "parent").count("serve") == 0
    check_misses(recording.path, count=2)


@slow
@pytest.mark.parametrize("source", SOURCES)
def test_a_library_is_loaded_twice_and_ends_its_callers_span(tmp_path, scenes, source):
    plugin = compile_program("marks/elsewhere.c", tmp_path, INCLUDE, "-shared", "-fPIC")
    recording = record(tmp_path, scenes, "plugins", plugin, source=source)
    assert span_counts(recording.path) == ({"host": 2, "plugin": 2}, {})
    assert load(recording.path, "--span", "host").count("between") == 0


@pytest.mark.parametrize("source", quick_on("ptrace"))
def test_attaching_finds_a_pause_and_turns_the_calls_on(tmp_path, scenes, source):
    with started(scenes, "waits", stdout=subprocess.PIPE) as target:
        assert target.stdout.readline() == "ready\n"
        recording = record(tmp_path, options=["-p", target.pid], source=source)
    assert span_counts(recording.path) == (SERVED, {"unbegun": 1})
    assert recording.count("set_up") == 0


@slow
@pytest.mark.parametrize("source", SOURCES)
def test_a_pause_takes_its_part_of_a_wait(tmp_path, scenes, source):
    recording = record(tmp_path, scenes, "sleeps", options=["--wall"], source=source)
    first = span_report(recording.path)[0]["first"]
    with statistical():
        assert first["total"] == pytest.approx(first["max_s"] * 997, abs=15)
        assert recording.count("usleep") == pytest.approx(first["total"], abs=15)


def test_a_span_across_rotated_files_counts_once(tmp_path, scenes):
    folder = tmp_path / "files"
    folder.mkdir()
    hotstack("record", "-q", "--rotate", "100ms", "-o", folder / "p.hst", scenes, "long")
    rows, losses = span_report(folder)
    assert ({name: row["count"] for name, row in rows.items()}, losses) == (
        {**times(3), "whole": 1}, {})
    assert not any(row["unfinished"] for row in rows.values())
    assert rows["whole"]["total"] >= rows["request"]["total"] > 0
    assert any(span_report(path)[0].get("whole", {}).get("unfinished")
               for path in sorted(folder.iterdir())[:-1] if load_file(path).spans)
    check_misses(folder, count=6)


@slow
def test_runs_and_allocations_keep_their_spans(tmp_path, scenes):
    recording = record(tmp_path, scenes, "requests", options=["--repeat", 2, "--memory"])
    assert span_counts(recording.path) == (times(4), {})
    assert recording.count("set_up") == 0
    check_misses(recording.path, count=8)


@slow
def test_ids_of_another_pid_namespace_are_translated(tmp_path, scenes):
    need_root("to make a namespace")
    need("unshare")
    recording = record(tmp_path, "unshare", "--pid", "--fork", scenes, "requests")
    counts, losses = span_counts(recording.path)
    assert (counts, losses) == (times(2), {})
    check_misses(recording.path, count=4)


@slow
def test_a_32_bit_program(tmp_path):
    recording = record(tmp_path, build_scenes(tmp_path, "-m32"), "requests")
    assert span_counts(recording.path) == (times(2), {})


def test_unbalanced_and_hostile_spans_are_counted_and_stay_text(tmp_path, scenes):
    recording = record(tmp_path, scenes, "unbalanced", os.fsdecode(HOSTILE_NAME))
    rows, losses = span_report(recording.path)
    assert losses == {"unbegun": 2, "dropped": 300 - 256}
    assert "Ends with no beginning" in recording.stderr
    assert (rows["deep"]["count"], rows["endless"]["unfinished"]) == (256, 1)
    assert {"mark: [unnamed]", f"mark: {'x' * 103}..."} < set(rows)
    table = hotstack("report", recording.path, "--by", "span").stdout
    assert table.count(f" {HOSTILE_SHOWN}\n") == 2


def test_a_flood_is_counted_exactly_and_never_paired_wrongly(tmp_path, scenes):
    recording = record(tmp_path, scenes, "floods")
    counts, losses = span_counts(recording.path)
    assert set(losses) <= {"dropped"}
    assert counts["outer"] + counts["inner"] + losses.get("dropped", 0) == 100000
    spans = load_file(recording.path).spans
    for before, (_, _, name, start_ns, end_ns) in zip(spans, spans[1:]):
        if name == "outer":
            assert before[2] == "inner" and start_ns <= before[3] <= before[4] <= end_ns


@pytest.mark.parametrize("source", quick_on("bpf"))
def test_a_low_rate_does_not_delay_the_first_readings(tmp_path, scenes, source):
    recording = record(tmp_path, scenes, "trickles", options=["--rate", 97], source=source)
    counts, losses = span_counts(recording.path)
    assert counts["step"] + losses.get("dropped", 0) == 8000
    with statistical():
        assert losses == {}


def test_a_target_that_scribbles_on_its_rings_is_still_sampled(tmp_path, scenes):
    recording = record(tmp_path, scenes, "scribbles")
    assert "made no sense" in recording.stderr
    with statistical():
        assert recording.count("scribbles") > 70


@pytest.mark.parametrize("source", quick_on("bpf"))
def test_a_marker_file_gives_spans(tmp_path, source):
    recording = record(tmp_path, sys.executable, PROGRAMS / "marks/markers.py", source=source)
    assert span_counts(recording.path) == ({"two words": 3}, {"invalid": 3})
    inside = load(recording.path, "--span", "two words")
    with statistical():
        assert inside.total == pytest.approx(150, rel=0.25) and inside.count("outside") <= 1
        assert source == "perf" or inside.share("inside") > 90  # perf has no script frames


@slow
@pytest.mark.parametrize("compiler", ["gcc -std=c99", "clang -std=c99", "gcc -flto -static",
                                      "g++ -x c++ -std=c++98", "clang++ -x c++ -std=c++20",
                                      "gcc -DHST_MARKS_DISABLE"])
def test_the_header_compiles_cleanly_beside_the_systems(tmp_path, compiler):
    text = (f'#include "{ROOT}/include/hotstack_marks.h"\n'
            "#include <fcntl.h>\n#include <pthread.h>\n#include <sys/mman.h>\n#include <unistd.h>\n"
            'int main(void) { hst_span_begin("a"); hst_span_end(); return getpid() < 0; }\n')
    run(compile_text(text, tmp_path, "-Wall", "-Wextra", "-pedantic", "-Wconversion", "-Werror",
                     compiler=compiler))
