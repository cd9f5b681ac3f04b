"""What the tests of the Linux sources share: their workloads, and a profiler in the background."""

import atexit
import contextlib
import functools
import itertools
import json
import os
import platform
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from .programs import compile_program, compile_text
from .recording import load
from .running import HOTSTACK, hotstack, need_source, started, wait_until

RATE = 997
every_source = pytest.mark.parametrize("source", ["bpf", "perf", "ptrace"])
kernel_sources = pytest.mark.parametrize("source", ["bpf", "perf"])
only_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")


def _lasting_folder():
    folder = tempfile.mkdtemp(prefix="hotstack-test-")
    os.chmod(folder, 0o755)
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


@functools.cache
def built(path, *flags):
    """A program of tests/programs, built once for all tests, where any user can run it."""
    return compile_program(path, _lasting_folder(), *flags)


@functools.cache
def built_text(text, *flags):
    """The same for source text."""
    return compile_text(text, _lasting_folder(), *flags)


def scene(program, *words, flags=()):
    """The command for a scene of tests/programs/sources."""
    # gcc would otherwise merge the workers, which differ only in name.
    return [built(f"sources/{program}.c", "-fno-ipa-icf", *flags), *words]


def plugin(folder, name):
    return compile_program("sources/plugin.c", folder, "-shared", "-fPIC", f"-DWORK={name}",
                           output=f"{name}.so")


def about(seconds, rel=0.12):
    """The samples that so much time should give at the default rate."""
    return pytest.approx(seconds * RATE, rel=rel, abs=5)


def turns(recording, *names):
    """The order in which a program's one thread was seen in these functions. A single sample with
    the wrong one of the names changes it, though it would be lost in a share."""
    exported = json.loads(hotstack("export", recording.path, "--format", "speedscope").stdout)
    [thread] = exported["profiles"]
    frames = [frame["name"] for frame in exported["shared"]["frames"]]
    seen = (frames[i] for stack in thread["samples"] for i in stack if frames[i] in names)
    return [name for name, _ in itertools.groupby(seen)]


def reach_gate(process):
    assert process.stdout.readline() == "ready\n"


def open_gate(process):
    process.stdin.write("x")
    process.stdin.flush()


@contextlib.contextmanager
def at_gate(*command):
    """Runs a command that has a gate, as far as that."""
    with started(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        reach_gate(process)
        yield process


def thread_states(pid):
    return {stat.read_text().rpartition(")")[2].split()[0]
            for stat in Path(f"/proc/{pid}/task").glob("*/stat")}


class Attached:
    """A profiler that is attached to running processes."""

    def __init__(self, process, folder):
        self.process, self.path, self.log = process, folder / "profile.hst", folder / "log"

    def finish(self):
        assert self.process.wait(timeout=60) == 0, self.log.read_text()
        recording = load(self.path)
        recording.stderr = self.log.read_text()
        return recording

    @contextlib.contextmanager
    def frozen(self):
        self.process.send_signal(signal.SIGSTOP)
        wait_until(lambda: thread_states(self.process.pid) == {"T"}, "the profiler to stop")
        yield
        self.process.send_signal(signal.SIGCONT)


@contextlib.contextmanager
def attached(folder, source, *targets, options=(), prefix=()):
    """Begins once samples are being taken, which is when the profile appears."""
    if source:
        need_source(source)
    pids = ",".join(str(target.pid) for target in targets)
    with (open(folder / "log", "w") as log,
          started(*prefix, HOTSTACK, "record", "--source", source or "auto", "-p", pids, *options,
                  cwd=folder, stderr=log) as process):
        profiler = Attached(process, folder)
        wait_until(lambda: profiler.path.exists() or process.poll() is not None, "the attach")
        assert profiler.path.exists(), profiler.log.read_text()
        yield profiler
