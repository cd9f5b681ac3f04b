"""The ptrace source on threads whose timing is hard on it: paced, starved or blocked."""

import subprocess

import pytest

from support import need_root, record, started, statistical, wait_until
from support.scenes import RATE, at_gate, reach_gate, scene, thread_states

SECONDS = 0.3


def attach_briefly(folder, target):
    need_root("to trace a process that the profiler did not start")
    return record(folder, source="ptrace", options=["--wall", "-d", SECONDS, "-p", target.pid])


def test_a_loop_paced_at_the_rate_gets_its_true_share(tmp_path):
    recording = record(tmp_path, *scene("schedules", "paced", 1000, 800), source="ptrace",
                       options=["--rate", 1000])
    with statistical():
        assert recording.share("early_part") == pytest.approx(30, abs=10)


def test_a_starved_thread_has_its_time_under_its_stack_and_no_more(tmp_path):
    with started(*scene("schedules", "starved"), stdout=subprocess.PIPE) as target:
        reach_gate(target)
        recording = attach_briefly(tmp_path, target)
        assert thread_states(target.pid) <= {"R", "S"}
    with statistical():
        assert recording.count("in_starved") == pytest.approx(SECONDS * RATE, rel=0.25)
        assert recording.info["duration_s"] == pytest.approx(SECONDS, rel=0.5)


def test_a_thread_that_is_blocked_at_an_attach_has_all_its_time_under_its_stack(tmp_path):
    with at_gate(*scene("schedules", "forks", 0)) as target:
        wait_until(lambda: thread_states(target.pid) == {"S"}, "its threads to block")
        recording = attach_briefly(tmp_path, target)
    assert recording.count("[truncated]") == 0
    with statistical():
        assert recording.count("in_sleeper") == pytest.approx(recording.total / 2, abs=5)
