"""The kernel's timers keep out of step with work that is paced at their rate."""

import os
import subprocess

import pytest

from support import record, started
from support.scenes import RATE, about, built, kernel_sources, reach_gate, scene
from support.tolerance import statistical

LOOP_HZ = 3989


@kernel_sources
def test_a_loop_paced_at_the_rate_gets_its_true_share(tmp_path, source):
    recordings = [record(tmp_path, *scene("schedules", "paced", LOOP_HZ, 1200), source=source,
                         as_nobody=source == "perf", options=["--rate", LOOP_HZ])
                  for _ in range(2)]
    assert all(recording.info["rate_hz"] == LOOP_HZ for recording in recordings)
    with statistical():
        for recording in recordings:
            assert recording.share("early_part") == pytest.approx(30, abs=8)


def test_a_neighbour_that_wakes_at_the_rate_does_not_skew_counts(tmp_path):
    pinned = ["taskset", "-c", max(os.sched_getaffinity(0))]
    with started(*pinned, *scene("schedules", "waking", RATE), stdout=subprocess.PIPE) as neighbour:
        reach_gate(neighbour)
        recording = record(tmp_path, *pinned, built("spin.c"), "0.4", source="bpf")
    with statistical():
        assert recording.count("main") == about(0.4)
