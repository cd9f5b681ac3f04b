"""Every Linux source gives the right shares and the right stacks."""

import os

import pytest

from support import CallGraph, hotstack, load, need_source, record
from support.running import perf_event_paranoid
from support.scenes import about, built, built_text, every_source, kernel_sources, only_x86, scene
from support.tolerance import statistical


def with_depth(recording, depth, root):
    return sum(n for stack, n in recording.stacks.items()
               if stack.count("descend") == depth and root in stack and "leaf" in stack
               and "[truncated]" not in stack)


@every_source
def test_shares_follow_cpu_time(tmp_path, source):
    recording = record(tmp_path, built("spin.c"), "0.6", source=source)
    assert recording.info["source"] == source
    assert recording.info["cpu_s"] == pytest.approx(0.6, abs=0.05)
    with statistical():
        points = 8 if source == "ptrace" else 3
        assert recording.share("main", "heavy") == pytest.approx(75, abs=points)
        assert recording.total == about(0.6)


@every_source
@pytest.mark.parametrize("flags", ["-O2", "-O0", pytest.param("-m32", marks=only_x86)])
def test_no_stack_is_impossible(tmp_path, source, flags):
    graph = CallGraph(seed=3, levels=7, breadth=6)
    program = built_text(graph.source(), flags)
    recording = record(tmp_path, program, "0.25", source=source, options=["--rate", "3000"])
    verdicts = graph.tally(recording.stacks)
    assert verdicts["impossible"] == 0
    assert verdicts["short"] <= 0.005 * recording.total
    with statistical():
        assert verdicts["right"] >= max(300, 0.9 * recording.total)


@every_source
@pytest.mark.parametrize("where, root", [("deep", "main"), ("deep-thread", "descend_in_thread")])
def test_a_hundred_frames_are_whole(tmp_path, source, where, root):
    recording = record(tmp_path, *scene("stacks", where, "100", "400"), source=source)
    assert with_depth(recording, 100, root) == recording.count("leaf")
    with statistical():
        assert recording.count("leaf") == about(0.2, rel=0.25)


@every_source
def test_a_stack_beyond_the_copy_is_marked(tmp_path, source):
    recording = record(tmp_path, *scene("stacks", "deep", "100", "400"), source=source,
                       options=["--stack-size", "16k"])
    assert recording.count("leaf", "[truncated]") == recording.count("leaf")
    assert recording.info["truncated"] >= recording.count("leaf")
    deepest = max(stack.count("descend") for stack in recording.stacks if "leaf" in stack)
    assert 30 <= deepest <= 40
    with statistical():
        assert recording.count("leaf") > 100


@every_source
def test_stacks_cross_a_signal_handler(tmp_path, source):
    recording = record(tmp_path, *scene("stacks", "handler"), source=source)
    whole = recording.count("main", "interrupted", "on_signal", "leaf")
    assert whole == recording.count("leaf")
    with statistical():
        assert recording.count("leaf") > 100


@every_source
@pytest.mark.parametrize("place, flags", [
    ("mapped", ()), ("local", ()), pytest.param("mapped", ("-m32",), marks=only_x86)])
def test_a_handler_on_an_alternate_stack(tmp_path, source, place, flags):
    recording = record(tmp_path, *scene("stacks", "alternate", place, flags=flags), source=source)
    # perf events copy one range, from the stack pointer up.
    root = "[truncated]" if source == "perf" else "main"
    assert recording.count(root, "on_signal", "leaf") == recording.count("leaf")
    with statistical():
        assert recording.count("leaf") > 100


@every_source
def test_a_stack_of_the_programs_own_making(tmp_path, source):
    recording = record(tmp_path, *scene("stacks", "coroutine"), source=source)
    assert all("coroutine_body" in stack and stack.count("descend") == 20
               for stack in recording.stacks if "leaf" in stack)
    with statistical():
        assert recording.count("leaf") > 100


@only_x86
@every_source
def test_a_return_address_in_the_red_zone(tmp_path, source):
    recording = record(tmp_path, *scene("stacks", "red-zone"), source=source)
    whole = recording.count("main", "red_zone", "in_red_zone")
    marked = recording.count("[truncated]", "in_red_zone")
    # perf events copy nothing below the stack pointer. Only the first instructions need nothing.
    assert whole + (marked if source == "perf" else 0) == recording.count("in_red_zone")
    with statistical():
        assert recording.count("in_red_zone") > 101


@kernel_sources
def test_kernel_frames_sit_on_the_user_stack(tmp_path, source):
    recording = record(tmp_path, *scene("stacks", "system-calls"), source=source)
    in_kernel = sum(n for stack, n in recording.stacks.items()
                    if "system_calls" in stack and "main" in stack and stack[-1].endswith("_[k]"))
    if not in_kernel and os.geteuid() != 0 and perf_event_paranoid() > 1:
        pytest.skip("this user may not sample the kernel")
    with statistical():
        assert in_kernel > 0.6 * recording.total
        assert recording.total == about(0.3)


@kernel_sources
def test_page_faults_are_counted_where_they_happen(tmp_path, source):
    recording = record(tmp_path, *scene("stacks", "faults", "20000"), source=source,
                       options=["--event", "page-faults"])
    period = 51
    assert recording.count("leaf") <= 1
    with statistical():
        assert recording.count("main", "touch_pages") * period == pytest.approx(20000, rel=0.15)


@kernel_sources
def test_a_hardware_counter_works_or_is_refused(tmp_path, source):
    need_source(source)
    result = hotstack("record", "--source", source, "--event", "instructions", built("spin.c"),
                      cwd=tmp_path, status=None)
    if result.returncode == 0:
        recording = load(tmp_path / "profile.hst")
        with statistical():
            assert recording.share("heavy") == pytest.approx(75, abs=10)
    else:
        assert (result.returncode, result.stdout) == (125, "")
        assert "instructions: this machine has no hardware counter" in result.stderr


@kernel_sources
def test_an_unknown_counter_is_refused_with_the_known_ones(tmp_path, source):
    need_source(source)
    result = hotstack("record", "--source", source, "--event", "wishes", "echo", "ran",
                      cwd=tmp_path, status=125)
    assert result.stdout == ""
    assert "wishes: no such event" in result.stderr and "cache-misses" in result.stderr


@kernel_sources
def test_an_impossible_rate_is_lowered_and_reported(tmp_path, source):
    recording = record(tmp_path, built("spin.c"), "0.05", source=source,
                       options=["--rate", "500000", "--stack-size", "4k"])
    rate = recording.info["rate_hz"]
    assert rate <= 40000
    assert f"{rate:,}" in recording.stderr or str(rate) in recording.stderr
    assert recording.count("heavy") > 0
