"""The perf source, under the limits of an ordinary user."""

import re

import pytest

from support import HOTSTACK, CallGraph, compile_text, need_root, need_source, record, run
from support.running import perf_event_paranoid
from support.scenes import RATE, about, at_gate, attached, built, open_gate, scene
from support.tolerance import statistical


def test_an_ordinary_user_gets_it_by_default(tmp_path):
    need_source("perf")
    graph = CallGraph(seed=5, levels=7, breadth=6)
    recording = record(tmp_path, compile_text(graph.source(), tmp_path), "0.3", as_nobody=True)
    if recording.info["source"] == "ptrace" and perf_event_paranoid() > 2:
        pytest.skip("this system forbids perf events to ordinary users")
    verdicts = graph.tally(recording.stacks)
    assert recording.info["source"] == "perf"
    assert verdicts["impossible"] == 0
    with statistical():
        assert verdicts["right"] == about(0.3)


def test_time_in_the_kernel_is_shown_as_not_covered(tmp_path):
    recording = record(tmp_path, *scene("stacks", "system-calls"), source="perf", as_nobody=True)
    if perf_event_paranoid() < 2:
        pytest.skip("this system lets ordinary users sample the kernel")
    assert recording.info["cpu_s"] > 0.28
    assert float(re.search(r"cover ([\d.]+)%", recording.stderr)[1]) < 50
    assert re.search("it went to the kernel.*As root, the bpf source sees", recording.stderr)


def test_context_switches_are_counted_where_they_happen(tmp_path):
    need_root("they happen in the kernel")
    recording = record(tmp_path, *scene("tasks", "switches", "2000"), source="perf",
                       options=["--event", "context-switches"])
    with statistical():
        assert recording.count("answer") * 5 == pytest.approx(2000, rel=0.25)


def test_stacks_deeper_than_a_record_are_marked(tmp_path):
    recording = record(tmp_path, *scene("stacks", "deep", "400", "400"), source="perf")
    assert recording.count("[truncated]", "leaf") == recording.count("leaf")
    assert min(stack.count("descend") for stack in recording.stacks if "leaf" in stack) > 135
    with statistical():
        assert recording.count("leaf") == about(0.2)


def test_little_locked_memory_gives_smaller_buffers_or_the_next_source(tmp_path):
    need_source("perf")
    recording = record(tmp_path, built("spin.c"), "0.3", as_nobody=True,
                       prefix=["prlimit", "--memlock=65536"])
    assert recording.info["source"] in ("perf", "ptrace")
    with statistical():
        assert recording.total + recording.info["lost"] == about(0.3, rel=0.2)
        assert recording.share("main", "heavy") == pytest.approx(75, abs=15)


def test_a_low_soft_limit_on_descriptors_is_raised(tmp_path):
    with (at_gate(*scene("tasks", "gated-idlers", "40")) as target,
          attached(tmp_path, "perf", target, prefix=["prlimit", "--nofile=32:"]) as profiler):
        open_gate(target)
        recording = profiler.finish()
    with statistical():
        assert recording.count("main", "in_thread") == about(0.15)


def test_a_low_hard_limit_on_descriptors_is_named(tmp_path):
    need_source("perf")
    with at_gate(*scene("tasks", "gated-idlers", "40")) as target:
        result = run("prlimit", "--nofile=32", HOTSTACK, "record", "--source", "perf", "-p",
                     target.pid, cwd=tmp_path, status=125)
    assert "ulimit -n" in result.stderr


@pytest.mark.parametrize("limit", [12, 16, 20])
def test_few_descriptors_still_give_named_stacks(tmp_path, limit):
    recording = record(tmp_path, built("spin.c"), "0.1", as_nobody=True,
                       prefix=["prlimit", f"--nofile={limit}"])
    assert recording.count("main", "heavy") == recording.count("heavy") > 0
    with statistical():
        assert recording.share("main", "heavy") > 50


@pytest.mark.slow
def test_what_a_crowd_of_threads_loses_is_counted(tmp_path):
    recording = record(tmp_path, *scene("tasks", "crowd", "500", "0.02"), source="perf",
                       as_nobody=True)
    with statistical():
        assert 0.85 < (recording.count("in_crowd") + recording.info["lost"]) / (10 * RATE) < 1.1
