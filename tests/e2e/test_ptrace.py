"""What is particular to the ptrace source. test_harm.py covers its effects on the target."""

import ctypes
import os
import subprocess
import sys

import pytest

from support.dumps import HUNG, await_rest, ready
from support.graph import CallGraph
from support.programs import compile_program
from support.recording import load, record
from support.running import (AS_NOBODY, HOTSTACK, SANITIZED, hotstack, need_root, need_source, run,
                             started)
from support.scenes import built_text
from support.tolerance import statistical


@pytest.fixture(scope="module")
def elusive(tmp_path_factory):
    return compile_program("elusive.c", tmp_path_factory.mktemp("ptrace"))


def play(folder, *command, options=(), **how):
    return record(folder, *command, source="ptrace", options=["-r", "1000", *options], **how)


def assert_seconds(recording, wanted, *names):
    with statistical():
        assert recording.count(*names) / 1000 == pytest.approx(wanted, rel=0.25)


@pytest.mark.parametrize("refused", ["perf_event_open,bpf", "perf_event_open,bpf,process_vm_readv"])
def test_plain_record_under_seccomp(tmp_path, refused):
    need_source("ptrace")
    graph = CallGraph()
    program = built_text(graph.source())
    recording = record(tmp_path, program, "0.4", as_nobody=True,
                       prefix=[compile_program("refuse_calls.c", tmp_path), refused])
    verdicts = graph.tally(recording.stacks)
    assert recording.info["source"] == "ptrace"
    assert verdicts["impossible"] == verdicts["short"] == 0
    with statistical():
        assert verdicts["right"] > 0.9 * recording.total > 100


@pytest.mark.skipif(SANITIZED, reason="the sanitizer's own leak check needs ptrace")
def test_nothing_runs_when_every_source_is_refused(tmp_path):
    result = run(compile_program("refuse_calls.c", tmp_path), "perf_event_open,bpf,ptrace",
                 HOTSTACK, "record", "touch", "ran", cwd=tmp_path, status=125)
    assert "seccomp" in result.stderr
    assert not (tmp_path / "ran").exists()


def test_exec_from_a_second_thread(tmp_path, elusive):
    recording = play(tmp_path, elusive, "exec_in_thread")
    assert_seconds(recording, 0.15, "exec_again", "early")
    assert_seconds(recording, 0.15, "main", "late")


def test_the_main_thread_exits_first(tmp_path, elusive):
    recording = play(tmp_path, elusive, "main_exits")
    assert_seconds(recording, 0.15, "main", "early")
    assert_seconds(load(recording.path, "--thread", "survivor"), 0.15, "outlive", "late")


def test_a_daemon_is_found(tmp_path, elusive):
    assert_seconds(play(tmp_path, elusive, "orphan"), 0.15, "orphan", "late")


def test_other_processes_are_left_out(tmp_path, elusive):
    with started("sh", "-c", 'while :; do "$0" orphan; sleep 0.1; done', elusive):
        recording = play(tmp_path, compile_program("spin.c", tmp_path))
    assert recording.count("late") == 0
    with statistical():
        assert recording.share("main") > 90


def test_libraries_that_take_turns_at_one_address(tmp_path, elusive):
    names = ["first", "other"]
    libraries = [compile_program("elusive.c", tmp_path, "-shared", "-fPIC", f"-DPLUGIN={name}",
                                 output=f"{name}.so") for name in names]
    recording = play(tmp_path, elusive, "plugins", *libraries)
    with statistical():
        shares = [recording.share("main", name) for name in names]
        assert shares == pytest.approx([50, 50], abs=15)
        assert recording.whole_share > 99


@pytest.mark.parametrize("flags", [[], ["-m32"]], ids=["64-bit", "32-bit"])
def test_handlers_on_alternate_stacks(tmp_path, flags):
    recording = play(tmp_path, compile_program("elusive.c", tmp_path, *flags), "alternate_stacks")
    assert recording.count("main", "interrupt_on", "handler") == recording.count("handler")
    assert_seconds(recording, 0.2, "handler")


def test_deep_stacks_are_whole_up_to_the_limit(tmp_path, elusive):
    recording = play(tmp_path, elusive, "deep")
    depths = {(stack.count("descend"), "main" in stack) for stack in recording.stacks
              if "late" in stack}
    assert depths == {(10000, True)}
    limited = play(tmp_path, elusive, "deep", options=["--stack-size", "64k"])
    assert limited.count("[truncated]", "late") == limited.count("late") > 0


def test_work_is_not_charged_to_a_sleep(tmp_path, elusive):
    recording = play(tmp_path, elusive, "naps")
    with statistical():
        assert recording.share("tiny_work") > 70
        assert 75 < recording.count("naps") < 160


def test_more_busy_threads_than_processors(tmp_path, elusive):
    recording = play(tmp_path, elusive, "crowd")
    with statistical():
        # What a thread uses after its last sample is missing, which can be a whole time slice.
        assert 300 < recording.count("share_processor") < 660
        assert recording.share("share_processor") > 96  # and none goes to where a thread is born
        assert recording.whole_share > 99


def test_few_file_descriptors(tmp_path):
    program = compile_program("sensitive.c", tmp_path)
    recording = play(tmp_path, program, "sleepers", options=["--wall"],
                     prefix=["sh", "-c", 'ulimit -n 32 && exec "$@"', "sh"])
    with statistical():
        assert recording.share("sleeper", "await") > 90


def test_a_rate_of_one_hertz_does_not_delay_the_end(tmp_path):
    need_source("ptrace")
    recording = record(tmp_path, "sleep", "0.05", source="ptrace", options=["-r", "1"])
    assert recording.info["duration_s"] < 0.95


def test_two_profilers_at_once(tmp_path):
    need_source("ptrace")
    with started(compile_program("spin.c", tmp_path), "100", stdout=subprocess.PIPE) as target:
        options = ["-d", "0.4", "-p", target.stdout.readline().strip()]
        with started(HOTSTACK, "record", "-q", "--source", "ptrace", "-o", tmp_path / "other.hst",
                     *options) as other:
            recording = play(tmp_path, options=options)
            assert other.wait(60) == 0
    others = load(tmp_path / "other.hst")
    with statistical():
        assert recording.share("main") > 95 and others.share("main") > 95


def test_a_debugged_process_is_refused(tmp_path):
    need_source("ptrace")
    ptrace_seize = 0x4206
    with started(sys.executable, "-c", "input()", stdin=subprocess.PIPE) as target:
        assert ctypes.CDLL(None).ptrace(ptrace_seize, target.pid, None, None) == 0
        result = hotstack("record", "--source", "ptrace", "-p", target.pid, cwd=tmp_path,
                          status=125)
    assert f"traced by process {os.getpid()}" in result.stderr


def test_a_process_of_another_user_is_refused(tmp_path):
    need_root("to be two users")
    program = tmp_path / "hotstack"
    program.write_bytes(HOTSTACK.read_bytes())
    program.chmod(0o755)
    with started("sleep", "60") as target:
        result = run(*AS_NOBODY, program, "record", "--source", "ptrace", "-o", "/dev/null",
                     "-p", target.pid, status=125)
    assert "sudo" in result.stderr


def test_hundreds_of_sleepers_keep_their_stacks_and_names(tmp_path):
    """Their states are read from another file than those of a few threads are."""
    names = [f"sleeper{number}" for number in range(300)]
    with ready(compile_program(HUNG / "sleepers.c", tmp_path), *names) as target:
        await_rest(target.pid)
        recording = record(tmp_path, source="ptrace",
                           options=["--wall", "-r", 50, "-d", "300ms", "-p", target.pid])
        assert target.poll() is None
    for name, function in (names[0], "polls"), (names[-1], "awaits_signal"):
        assert load(recording.path, "--thread", name).share(function) == 100
