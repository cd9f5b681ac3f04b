"""Code from a file that is written over in place has the names of the build that ran, or none."""

import os
import signal
import subprocess
import time

import pytest

from support.programs import compile_program, compile_text
from support.recording import load, record
from support.running import HOTSTACK, hotstack, need_source, started, wait_until
from support.tolerance import statistical

SOURCES = ["bpf", "perf", "ptrace"]
BUILDS = {
    "build id": [],
    "no build id": ["-Wl,--build-id=none"],
    "too large to copy": ["-Wl,--build-id=none", "-DPADDING=1500000"],
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The program, and for each kind of build, two libraries of one size."""
    folder = tmp_path_factory.mktemp("overwrite")
    libraries = {kind: [compile_program("mappings/plugin.c", folder, "-shared", "-fPIC", *flags,
                                        f"-DWORK=work_{name}", output=f"{name}{number}.so")
                        for name in ("one", "two")]
                 for number, (kind, flags) in enumerate(BUILDS.items())}
    return compile_program("mappings/overwrite.c", folder), libraries


def assert_no_wrong_name(recording):
    assert recording.count("run_one", "work_two") == recording.count("run_two", "work_one") == 0


def named_share(recording):
    return recording.share("main", "run_one", "work_one") + recording.share("run_two", "work_two")


@pytest.mark.parametrize("source, how, kind", [
    ("bpf", "unlink", "build id"),
    ("bpf", "reload", "too large to copy"),
    ("perf", "unlink", "no build id"),
    ("perf", "loaded", "build id"),
    ("ptrace", "reload", "build id"),
    ("ptrace", "loaded", "no build id"),
])
def test_builds_that_take_turns_in_one_file(tmp_path, built, source, how, kind):
    program, libraries = built
    recording = record(tmp_path, program, how, "40", "0.005", *libraries[kind], source=source)
    assert_no_wrong_name(recording)
    assert "debug file" not in recording.stderr
    with statistical():
        assert "live.so changed on disk" in recording.stderr
        assert kind == "too large to copy" or named_share(recording) > 5


def test_a_profiler_that_falls_behind_names_no_later_build(tmp_path, built):
    need_source("perf")
    program, libraries = built
    with started(HOTSTACK, "record", "-q", "--source", "perf", "-o", "out.hst", program, "unlink",
                 "100", "0.002", *libraries["no build id"], cwd=tmp_path,
                 stdout=subprocess.PIPE) as profiler:
        profiler.stdout.readline()
        while profiler.poll() is None:
            profiler.send_signal(signal.SIGSTOP)
            time.sleep(0.011)
            profiler.send_signal(signal.SIGCONT)
            time.sleep(0.004)
    assert profiler.returncode == 0
    assert_no_wrong_name(load(tmp_path / "out.hst"))


def test_symbolize_gives_no_names_from_the_build_that_is_there_now(tmp_path, built):
    program, libraries = built
    recording = record(tmp_path, program, "reload", "30", "0.003", *libraries["no build id"])
    hotstack("symbolize", recording.path, status=None)
    assert_no_wrong_name(load(recording.path))


@pytest.mark.parametrize("source", SOURCES)
def test_a_program_that_is_copied_over_and_run_again(tmp_path, source):
    text = ('#include "work.h"\nKEPT void work_X(void) { spend(0.04); }\n'
            "int main(void) { work_X(); }")
    for name in ("one", "two"):
        program = compile_text(text.replace("X", name), tmp_path, "-Wl,--build-id=none",
                               output=name)
        os.utime(program, (1e9, 1e9))
    script = "ln -s live run_one; ln -s live run_two; for n in one two one two; do " \
             "cp -p $n live; ./run_$n; done"
    recording = record(tmp_path, "sh", "-c", script, source=source, as_nobody=source == "perf")
    runs = {name: load(recording.path, "--process", f"run_{name}") for name in ("one", "two")}
    assert runs["one"].count("work_two") == runs["two"].count("work_one") == 0
    with statistical():
        assert all(run.share("main", f"work_{name}") > 20 for name, run in runs.items())


def test_a_change_of_mode_costs_only_a_moment(tmp_path):
    program = compile_program("spin.c", tmp_path, "-Wl,--build-id=none")
    with started(program, "100", stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        with started(HOTSTACK, "record", "-q", "-d", "0.6", "-o", "out.hst", "-p", target.pid,
                     cwd=tmp_path) as profiler:
            wait_until((tmp_path / "out.hst").exists)
            program.chmod(0o700)
            assert profiler.wait(60) == 0
    with statistical():
        assert load(tmp_path / "out.hst").share("main") > 50
