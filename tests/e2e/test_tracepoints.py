"""`record --event SYSTEM:NAME`."""

import re
import shutil
import sys
from pathlib import Path

import pytest

from support.recording import record
from support.running import AS_NOBODY, HOTSTACK, hotstack, need, need_root, need_source, run
from support.scenes import at_gate, attached, kernel_sources, open_gate, scene
from support.tolerance import statistical

FSYNC = "syscalls:sys_enter_fsync"


def in_own_mounts(script):
    """A prefix for a command. The script's mounts are seen by nothing else."""
    need_root("mounts")
    need("unshare")
    if run("unshare", "--mount", "true", status=None).returncode:
        pytest.skip("no mount namespace can be made here")
    return ["unshare", "--mount", "--propagation", "private", "sh", "-ec", f'{script}; exec "$@"',
            "sh"]


@pytest.fixture
def tracefs():
    """A prefix under which tracefs is mounted."""
    need_root("tracefs")
    if "tracefs" not in Path("/proc/filesystems").read_text():
        pytest.skip("this kernel has no tracefs")
    is_mounted = " tracefs " in Path("/proc/mounts").read_text()
    prefix = [] if is_mounted else in_own_mounts("mount -t tracefs none /sys/kernel/tracing")
    if FSYNC not in run(*prefix, "cat", "/sys/kernel/tracing/available_events").stdout:
        pytest.skip("this kernel has no tracepoints for system calls")
    return prefix


def perf_stat(prefix, *command):
    need("perf")
    return int(run(*prefix, "perf", "stat", "-x,", "-e", FSYNC, *command).stderr.split(",")[0])


def refusal(tmp_path, *words):
    result = run(*words, "echo", "ran", cwd=tmp_path, status=125)
    assert result.stdout == ""
    return result.stderr


@kernel_sources
def test_each_call_is_counted_once_with_its_stack(tmp_path, tracefs, source):
    command = scene("tracepoints", "sync", "10")
    recording = record(tmp_path, *command, source=source, options=["--event", FSYNC],
                       prefix=tracefs)
    assert [recording.count(name, "sync_often", "fsync")
            for name in ("in_main", "in_thread", "in_child")] == [30, 20, 10]
    assert recording.total == perf_stat(tracefs, *command) == 60
    assert (recording.info["lost"], recording.info["event"]) == (0, FSYNC)
    assert recording.whole_share == 100 and "--rate" not in recording.stderr
    assert f"60 {FSYNC}" in hotstack("report", recording.path).stdout


@kernel_sources
def test_hits_that_find_no_room_are_counted_as_lost(tmp_path, tracefs, source):
    script = 'echo ready; read -r go; "$@"; echo ready; read -r go'
    with (at_gate("sh", "-c", script, "sh", *scene("tracepoints", "sync", "2000")) as target,
          attached(tmp_path, source, target, options=["--event", FSYNC],
                   prefix=tracefs) as profiler):
        with profiler.frozen():
            print(file=target.stdin, flush=True)
            assert target.stdout.readline() == "ready\n"
        print(file=target.stdin, flush=True)
        recording = profiler.finish()
    lost = recording.info["lost"]
    assert lost > 0 and recording.total + lost == 12_000
    assert f"{lost:,} more samples were lost" in hotstack("report", recording.path).stdout


def test_other_processes_are_left_out_and_other_tools_still_see_them(tmp_path, tracefs):
    with (at_gate("sh", "-c", "echo ready; head -c1 >/dev/null") as target,
          attached(tmp_path, "bpf", target, options=["--event", FSYNC],
                   prefix=tracefs) as profiler):
        assert perf_stat(tracefs, *scene("tracepoints", "sync", "10")) == 60
        open_gate(target)
        recording = profiler.finish()
    assert recording.total == 0 and "The call was not seen" in recording.stderr


def test_a_wake_up_counts_once_for_the_thread_that_made_it(tmp_path, tracefs):
    recording = record(tmp_path, *scene("tracepoints", "wake", "20"), source="bpf",
                       options=["--event", "sched:sched_waking"], prefix=tracefs)
    by_pipe = [n for stack, n in recording.stacks.items()
               if "wake_reader" in stack and re.search(r"pipe_write_\[k\];__wake", ";".join(stack))
               and not re.search("irq|interrupt", ";".join(stack))]
    assert sum(by_pipe) == 20


def test_hits_have_script_frames(tmp_path, tracefs):
    script = ("import os, time\n"
              "def save(fd):\n    os.fsync(fd)\n    time.sleep(0.02)\n"
              "for _ in range(25): save(os.memfd_create('a'))")
    recording = record(tmp_path, sys.executable, "-c", script, source="bpf",
                       options=["--event", FSYNC], prefix=tracefs)
    assert recording.total == 25
    assert recording.count("save") + recording.count("[unknown python]") == 25
    with statistical():
        assert recording.count("save") >= 15


def test_the_perf_source_refuses_what_would_copy_other_stacks(tmp_path, tracefs):
    need_source("perf")
    assert "needs the bpf source" in refusal(tmp_path, *tracefs, HOTSTACK, "record", "--source",
                                             "perf", "--event", "sched:sched_waking")


@pytest.mark.parametrize("name, advice", [
    ("sched:waking", "similar names: sched:sched_waking"), ("ftrace:function", "available_events"),
    ("sched:../sched/sched_switch", "available_events"),
])
def test_an_unknown_name_is_refused(tmp_path, tracefs, name, advice):
    need_source("perf")
    message = refusal(tmp_path, *tracefs, HOTSTACK, "record", "--event", name)
    assert f"{name}: no such tracepoint" in message and advice in message


def test_a_user_who_cannot_read_tracefs_is_told_so(tmp_path, tracefs):
    if run(*tracefs, *AS_NOBODY, "cat", "/sys/kernel/tracing/available_events",
           status=None).returncode == 0:
        pytest.skip("anyone may read tracefs here")
    program = [*tracefs, *AS_NOBODY, shutil.copy(HOTSTACK, tmp_path)]
    tmp_path.chmod(0o777)
    for text in (refusal(tmp_path, *program, "record", "--event", FSYNC),
                 run(*program, "doctor", status=None).stdout):
        assert re.search("tracepoints need the right to read .* run as root", text)


def test_a_missing_tracefs_is_named_and_not_mounted(tmp_path):
    # Under a mounted debugfs, a look into its folder `tracing` would mount tracefs.
    bare = in_own_mounts("umount -alt tracefs; mount -t debugfs none /sys/kernel/debug || true")
    script = f'"$0" doctor; "$0" record --event {FSYNC} true 2>&1; cat /proc/self/mounts'
    printed = run(*bare, "sh", "-c", script, HOTSTACK, cwd=tmp_path).stdout
    assert printed.count("tracepoints need tracefs, which is not mounted here") == 2
    assert not re.search(r"^\S+ \S+ tracefs ", printed, re.MULTILINE)
