"""A program with marks is unharmed by a profiler that is killed, stopped or absent."""

import os
import random
import resource
import signal
import subprocess
import time

import pytest
from support import HOTSTACK, compile_program, need_source, record, run, started
from support.spans import INCLUDE, build_scenes


@pytest.mark.parametrize("kills", [4, pytest.param(100, marks=pytest.mark.slow)])
def test_a_threaded_forking_target_is_unharmed_by_kills(tmp_path, kills):
    need_source("ptrace")
    program = build_scenes(tmp_path)
    began = time.monotonic()
    expected = run(program, "churns").stdout
    duration = time.monotonic() - began
    shared_before = set(os.listdir("/dev/shm"))
    for number in range(kills):
        source = ["auto", "ptrace"][number % 2]
        with started(HOTSTACK, "record", "-q", "--source", source, "-o", "/dev/null", program,
                     "churns", cwd=tmp_path, stdout=subprocess.PIPE,
                     stderr=subprocess.STDOUT) as profiler:
            first_line = profiler.stdout.readline()
            time.sleep(random.uniform(0, min(duration, 0.1)))
            os.kill(profiler.pid, signal.SIGKILL)
            assert first_line + profiler.stdout.read() == expected
    assert list(tmp_path.iterdir()) == [program]
    assert not [name for name in set(os.listdir("/dev/shm")) - shared_before if "hotstack" in name]


def test_a_stopped_profiler_holds_nothing_up(tmp_path):
    need_source("perf")
    program = build_scenes(tmp_path)
    expected = run(program, "churns").stdout.splitlines(keepends=True)
    with started(HOTSTACK, "record", "-q", "--source", "perf", "-o", "/dev/null", program, "churns",
                 stdout=subprocess.PIPE) as profiler:
        first_line = profiler.stdout.readline()
        os.kill(profiler.pid, signal.SIGSTOP)
        assert [first_line, profiler.stdout.readline(), profiler.stdout.readline()] == expected


def test_the_calls_make_no_system_call_that_a_sandbox_could_forbid(tmp_path):
    program = compile_program("marks/sandboxed.c", tmp_path, INCLUDE)
    run(program)
    record(tmp_path, program)


def test_a_limit_on_file_size_only_turns_the_calls_off(tmp_path):
    run(build_scenes(tmp_path), "churns",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)))


@pytest.mark.slow
def test_a_library_that_is_unloaded_leaves_no_descriptor(tmp_path):
    plugin = compile_program("marks/elsewhere.c", tmp_path, INCLUDE, "-shared", "-fPIC")
    assert run(build_scenes(tmp_path), "reloads", plugin).stdout == "3 -1\n"
