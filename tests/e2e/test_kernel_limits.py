"""The bpf and perf sources on kernels and in containers that limit them."""

import os

import pytest

from support import HOTSTACK, need, need_root, need_source, record, run, unavailable
from support.scenes import about, built, kernel_sources
from support.tolerance import statistical

HIDDEN_VERSION = ["setarch", "--uname-2.6"]


def test_bpf_does_not_run_on_a_kernel_that_it_might_freeze(tmp_path):
    need("setarch")
    need_source("bpf")
    recording = record(tmp_path, "true", prefix=HIDDEN_VERSION)
    assert recording.info["source"] == "perf"
    assert "freeze the machine" in recording.stderr
    assert "freeze the machine" in run(*HIDDEN_VERSION, HOTSTACK, "doctor").stdout

    refusal = run(*HIDDEN_VERSION, HOTSTACK, "record", "--source", "bpf", "--", "touch", "ran",
                  cwd=tmp_path, status=125)
    assert "freeze the machine" in refusal.stderr
    assert not (tmp_path / "ran").exists()


@kernel_sources
@pytest.mark.parametrize("listed", ["0", "0,4000"])
def test_a_false_list_of_processors_loses_no_samples(tmp_path, source, listed):
    need_root("to put a file over the list, as lxcfs does")
    if run("unshare", "--mount", "true", status=None).returncode:
        unavailable("needs a mount namespace")
    (tmp_path / "online").write_text(listed + "\n")
    hide = 'mount --bind online /sys/devices/system/cpu/online && exec "$@"'
    last = max(os.sched_getaffinity(0))
    recording = record(tmp_path, "taskset", "-c", last, built("spin.c"), "0.1", source=source,
                       prefix=["unshare", "--mount", "sh", "-c", hide, "sh"])
    with statistical():
        assert recording.count("main") == about(0.1, rel=0.3)


def test_small_rings_are_emptied_while_the_sampling_thread_is_held_up(tmp_path):
    # It logs to a pipe that is nearly full, and whose reader is late.
    stall = '(head -c 65300 /dev/zero; "$@" 2>&1) | (sleep 0.6; cat >/dev/null)'
    recording = record(tmp_path, built("spin.c"), "0.3", source="perf", as_nobody=True,
                       options=["--events"],
                       prefix=["prlimit", "--memlock=1572864", "sh", "-c", stall, "sh"])
    with statistical():
        assert recording.info["lost"] < 0.2 * recording.total
        assert recording.count("main") == about(0.3, rel=0.25)
