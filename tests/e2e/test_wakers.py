"""Recordings tell blocked from ready, say where in the kernel a wait is, and name its waker."""

import subprocess
from collections import Counter

import pytest
from support import (
    ROOT, compile_text, hotstack, load, need, need_root, profile_file, record, run, started,
    statistical, wait_until,
)
from support.scenes import RATE, attached, every_source, open_gate, scene, thread_states
from support.synthetic import report


def wakers(path, function, *options):
    rows = report(path, "--wakers", function, *options)["rows"]
    return Counter({row["name"]: row["total"] for row in rows})


def record_wall(folder, name, source="bpf", **how):
    return record(folder, *scene("wakers", name), source=source, options=["--wall"], **how)


def in_state(recording, state):
    return load(recording.path, "--state", state)


@every_source
def test_threads_that_share_a_processor_are_ready(tmp_path, source):
    recording = record_wall(tmp_path, "crowd", source)
    ready, blocked = in_state(recording, "ready"), in_state(recording, "blocked")
    assert "% ready)" in recording.stderr
    with statistical():
        assert ready.count("spinner") > 0.6 * recording.count("spinner")
        assert blocked.count("spinner") < 0.02 * recording.count("spinner")
        assert blocked.count("main") > 0.7 * recording.count("main")


@pytest.mark.slow
@pytest.mark.parametrize("source", ["bpf", "ptrace"])
def test_the_time_from_a_wakeup_to_a_processor_is_ready(tmp_path, source):
    recording = record_wall(tmp_path, "meek", source)
    with statistical():
        assert in_state(recording, "blocked").count("meek_napper") < 80
        late_ms = 1000 * float(recording.stdout)
        assert in_state(recording, "ready").count("usleep", "meek_napper") > 0.8 * late_ms - 20


@pytest.mark.slow
@pytest.mark.parametrize("source", ["perf", "ptrace"])
@pytest.mark.parametrize("as_nobody", [False, True])
def test_a_wait_has_its_kernel_frames_or_its_system_call(tmp_path, source, as_nobody):
    need_root("to read the kernel's frames")
    recording = record_wall(tmp_path, "pipe", source, as_nobody=as_nobody)
    blocked = in_state(recording, "blocked")
    place, other = ("sys_read_[k]", "vfs_read_[k]")[::1 if as_nobody else -1]
    assert blocked.count("consumer", other) == 0
    assert "--source bpf" in hotstack("report", recording.path, "--wakers", "consumer",
                                      status=None).stderr
    with statistical():
        assert blocked.count("consumer", place) > 0.95 * blocked.count("consumer") > 200


@pytest.mark.parametrize("way", ["pipe", pytest.param("loopback", marks=pytest.mark.slow)])
def test_a_wait_goes_to_the_stack_in_another_process_that_ended_it(tmp_path, way):
    recording = record_wall(tmp_path, way)
    found = wakers(recording.path, "consumer")
    assert not found["consumer"] and not found["[timer]"]
    assert not wakers(recording.path, "usleep")["main"]
    assert not [stack for stack in in_state(recording, "waiting").stacks
                if "consumer" in stack and stack[-1].startswith(("bpf_", "__schedule"))]
    with statistical():
        # A consumer that is slow to get a processor is blocked for that much less.
        late = in_state(recording, "ready").count("consumer")
        for name, seconds in map(str.split, recording.stdout.splitlines()):
            assert 0.85 * float(seconds) * RATE - late < found[name] < 1.25 * float(seconds) * RATE
        blocked = in_state(recording, "blocked")
        assert blocked.count("consumer", "vfs_read_[k]") > 0.95 * blocked.count("consumer")
        assert wakers(recording.path, "usleep")["[timer]"] > 0.95 * blocked.count("usleep")


@pytest.mark.slow
def test_pacing_keeps_the_shares_of_brief_waits(tmp_path):
    recording = record_wall(tmp_path, "brief")
    found = wakers(recording.path, "asker")
    with statistical():
        share = found["long_answer"] / (found["long_answer"] + found["short_answer"])
        assert share == pytest.approx(float(recording.stdout), abs=0.1)


@pytest.mark.slow
def test_wakers_survive_rotation(tmp_path):
    hotstack("record", "--source", "bpf", "--wall", "--rotate", "1s", "-o", "part.hst", "sh", "-c",
             'sleep 0.8; "$0" "$1"', *scene("wakers", "pipe"), cwd=tmp_path)
    assert len(list(tmp_path.iterdir())) > 1
    with statistical():
        found = wakers(tmp_path, "consumer")
        assert found["slow_producer"] + found["quick_producer"] > 300
        assert found["[unknown waker]"] < 20
        assert wakers(tmp_path, "do_wait")["[unknown waker]"] < 20


@pytest.mark.slow
def test_a_wakers_script_frames_are_kept(tmp_path):
    script = ("import threading, time\n"
              "done = threading.Event()\n"
              "def finisher(): time.sleep(0.6); done.set()\n"
              "def awaiter(): done.wait()\n"
              "time.sleep(0.3); threading.Thread(target=finisher).start(); awaiter()")
    recording = record(tmp_path, "/usr/bin/python3", "-c", script, source="bpf", options=["--wall"])
    with statistical():
        assert wakers(recording.path, "awaiter")["finisher"] > 450


def test_nothing_is_kept_of_a_waker_outside_the_target(tmp_path):
    program, = scene("wakers")
    outsider = tmp_path / "secret-name"
    outsider.symlink_to(program)
    with (started(outsider, "write", stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer,
          started(program, "read", stdin=writer.stdout) as reader):
        wait_until(lambda: thread_states(reader.pid) == {"S"}, "the reader to block")
        with attached(tmp_path, "bpf", reader, options=["--wall"]) as profiler:
            open_gate(writer)
            path = profiler.finish().path
    profile = profile_file.load(path)
    assert {row["pid"] for row in profile.processes} == {reader.pid}
    assert {row["tid"] for row in profile.threads} == {reader.pid}
    assert {(row["waker"], row["waker_thread"], profile.names(row["waker_stack"]))
            for row in profile.wakeups} == {
                (profile_file.BY_OTHER_PROCESS, 0, ("[another process]",))}
    contents = b"".join(b"".join(columns) for *_, columns in profile_file.chunks(path.read_bytes()))
    assert b"secret" not in contents and b"pipe_write" not in contents
    with statistical():
        assert wakers(path, "consumer")["[another process]"] > 60


@pytest.mark.slow
def test_waits_in_a_perf_data_file(tmp_path):
    need("perf")
    need_root("to sample context switches")
    path = tmp_path / "perf.data"
    run("perf", "record", "-o", path, "--switch-events", "-e", "context-switches", "-c", "1",
        "--call-graph", "dwarf", "--", *scene("wakers", "crowd"))
    blocked, ready = (load(path, "--sample-type", "off-cpu", "--state", state)
                      for state in ("blocked", "ready"))
    with statistical():
        assert blocked.count("main") > 2500  # of 0.1 ms
        assert ready.count("spinner") > 6000 > 50 * blocked.count("spinner")


PAUSED_WAKER = r"""
#include <sys/wait.h>
#include <unistd.h>
#include "hotstack_marks.h"
int ends[2];
__attribute__((noinline)) void shown(void) { usleep(100000); (void)!write(ends[1], "x", 1); }
__attribute__((noinline)) void unseen(void) { usleep(100001); (void)!write(ends[1], "y", 1); }
__attribute__((noinline)) void consumer(void) { for (char c; read(ends[0], &c, 1) == 1;); }
int main(void)
{
    (void)!pipe(ends);
    if (fork() == 0)
        return close(ends[1]), consumer(), 0;
    shown();
    hst_sampling_pause();
    unseen();
    close(ends[1]);
    return wait(NULL) < 0;
}
"""


@pytest.mark.slow
def test_a_waker_that_has_paused_sampling_leaves_no_stack(tmp_path):
    program = compile_text(PAUSED_WAKER, tmp_path, f"-I{ROOT}/include")
    found = wakers(record(tmp_path, program, source="bpf", options=["--wall"]).path, "consumer")
    assert not found["unseen"]
    with statistical():
        assert min(found["shown"], found["[unknown waker]"]) > 50
