"""--wall on the bpf and perf sources, where switches are missing: lost, or never made."""

import os
import signal
import subprocess
import time

import pytest

from support import AS_NOBODY, need_source, record, started, wait_until
from support.scenes import (RATE, at_gate, attached, kernel_sources, open_gate, reach_gate, scene,
                            thread_states)
from support.tolerance import statistical

BRIEF_SECONDS = 0.3


def attach_briefly(folder, target, source, **how):
    options = ["--wall", "-d", BRIEF_SECONDS, "-p", target.pid]
    return record(folder, source=source, options=options, **how)


def lifetimes(count, recording):
    """A recording ends late on a busy machine, so it may cover more than was asked."""
    return range(int(0.9 * count * BRIEF_SECONDS * RATE),
                 int(1.05 * count * recording.info["duration_s"] * RATE))


@pytest.mark.slow
@kernel_sources
def test_lost_records_invent_no_waiting(tmp_path, source):
    two = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))  # whose rings then overflow
    with at_gate("taskset", "-c", two, *scene("schedules", "forks", 6000)) as target:
        began = time.monotonic()
        with attached(tmp_path, source, target, options=["--wall"]) as profiler:
            with profiler.frozen():
                frozen_at = time.monotonic()
                open_gate(target)
                reach_gate(target)
                frozen_seconds = time.monotonic() - frozen_at
            time.sleep(0.2)
            profiler.process.send_signal(signal.SIGINT)
            recording = profiler.finish()
        most_for_one_thread = (time.monotonic() - began) * RATE
    assert recording.total < 3 * most_for_one_thread
    assert recording.info["lost"] > 0 or "records were lost" in recording.stderr
    with statistical():
        assert recording.count("in_sleeper") > frozen_seconds * RATE


@kernel_sources
def test_a_starved_thread_has_its_time_under_its_stack(tmp_path, source):
    need_source("bpf")
    with started(*scene("schedules", "starved"), stdout=subprocess.PIPE) as target:
        reach_gate(target)
        recording = attach_briefly(tmp_path, target, source)
    with statistical():
        assert recording.count("in_starved") in lifetimes(1, recording)


def test_an_ordinary_user_gets_a_starved_threads_time_and_why_it_has_no_stack(tmp_path):
    with started(*AS_NOBODY, *scene("schedules", "starved"), stdout=subprocess.PIPE) as target:
        reach_gate(target)
        recording = attach_briefly(tmp_path, target, "perf", as_nobody=True)
    with statistical():
        assert recording.total in lifetimes(2, recording)
        assert recording.count("in_starved") or "got no processor" in recording.stderr


@kernel_sources
def test_a_thread_that_is_blocked_at_an_attach_has_all_its_time_under_its_stack(tmp_path, source):
    need_source("bpf")  # for the right to read a process that the profiler did not start
    with at_gate(*scene("schedules", "forks", 0)) as target:
        wait_until(lambda: thread_states(target.pid) == {"S"}, "its threads to block")
        recording = attach_briefly(tmp_path, target, source)
    assert recording.count("[truncated]") == 0
    with statistical():
        assert recording.count("in_sleeper") == pytest.approx(recording.total / 2, abs=2)
