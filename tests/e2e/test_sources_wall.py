"""With --wall, every Linux source charges each wait to its stack, for as long as it lasted."""

import signal
from collections import Counter

import pytest

from support import load, record, wait_until
from support.scenes import (
    RATE, about, at_gate, attached, every_source, kernel_sources, scene, thread_states,
)
from support.tolerance import statistical

WAITERS = ("on_lock", "on_pipe", "on_epoll", "in_naps")


def figures_of(recording):
    """What the workload measured of itself, summed by name."""
    figures = Counter()
    for line in recording.stdout.splitlines():
        name, value = line.split()
        figures[name] += float(value)
    return figures


@pytest.mark.parametrize("source, as_nobody, flags", [
    ("bpf", False, ()), ("perf", False, ()), ("ptrace", False, ()),
    ("perf", True, ("-fno-omit-frame-pointer",)), ("ptrace", True, ("-O0",))])
def test_each_thread_adds_up_to_its_lifetime(tmp_path, source, as_nobody, flags):
    recording = record(tmp_path, *scene("waits", "mixed", flags=flags), source=source,
                       as_nobody=as_nobody, options=["--wall"])
    figures = figures_of(recording)
    assert "wakes 0" in recording.stdout.splitlines()
    with statistical():
        for name in (*WAITERS, "at_work"):
            assert recording.count(name) == about(figures[name], rel=0.15), name
        assert recording.whole_share > 95


@every_source
def test_without_the_option_waits_do_not_count(tmp_path, source):
    recording = record(tmp_path, *scene("waits", "mixed"), source=source)
    with statistical():
        assert recording.share("at_work") > 93


@every_source
def test_time_spent_preempted_counts(tmp_path, source):
    recording = record(tmp_path, *scene("waits", "contended"), source=source, options=["--wall"])
    lifetimes = figures_of(recording)["in_contention"]
    assert lifetimes > 1
    with statistical():
        assert recording.count("in_contention") == about(lifetimes, rel=0.2)


@kernel_sources
def test_short_waits_are_not_charged_to_long_ones(tmp_path, source):
    recording = record(tmp_path, *scene("waits", "uneven"), source=source, options=["--wall"])
    figures = figures_of(recording)
    # What could not be seen has no stack. It must not have a wrong one.
    unseen = recording.count("[truncated]")
    with statistical():
        for name in ("short_nap", "long_nap"):
            expected = figures[name] * RATE
            assert 0.7 * expected - unseen < recording.count(name) < 1.3 * expected, name
        assert recording.total == about(figures.total(), rel=0.15)
        assert unseen < 0.3 * recording.total


@every_source
def test_threads_blocked_from_before_the_start_until_after_the_end(tmp_path, source):
    with at_gate(*scene("waits", "gated")) as target:
        wait_until(lambda: thread_states(target.pid) == {"S"}, "the threads to block")
        with attached(tmp_path, source, target, options=["--wall", "-d", "0.7"]) as profiler:
            recording = profiler.finish()
    for name in (*WAITERS, "main"):
        assert recording.count(name) < 1.05 * recording.info["duration_s"] * RATE, name
    with statistical():
        for name in (*WAITERS, "main"):
            assert recording.count(name) > 0.6 * RATE, name
        assert recording.whole_share > 97


@every_source
def test_a_long_wait_reaches_the_file_while_it_lasts(tmp_path, source):
    with (at_gate(*scene("waits", "gated")) as target,
          attached(tmp_path, source, target, options=["--wall"]) as profiler):
        wait_until(lambda: load(profiler.path).count("on_lock") > 0.4 * RATE, "part of the wait")
        profiler.process.send_signal(signal.SIGKILL)
        profiler.process.wait()
    recording = load(profiler.path)
    assert not recording.info["complete"]
    with statistical():
        assert recording.count("on_pipe") > 0.4 * RATE


@kernel_sources
def test_a_program_that_only_switches_is_all_accounted_for(tmp_path, source):
    recording = record(tmp_path, *scene("tasks", "switches", "30000"), source=source,
                       options=["--wall"])
    two_threads = 2 * recording.info["duration_s"] * RATE
    with statistical():
        assert recording.info["cpu_s"] * RATE * 0.8 < recording.total < 1.1 * two_threads
