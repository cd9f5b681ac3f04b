"""`--name` and `--cgroup`: a recording that follows processes as they come and go."""

import contextlib
import json
import os
import re
import secrets
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import (
    AS_NOBODY, HOTSTACK, compile_text, hotstack, load, need, need_root, need_source, record,
    run, started, statistical, wait_until,
)
from support.profile_file import load as load_tables

SOURCES = ["bpf", "perf", "ptrace"]

# It seldom asks the time, since an ordinary user's perf events cannot sample the kernel.
SERVICE = r"""
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

__attribute__((noinline)) void serve(double seconds)
{
    while (clock() < seconds * CLOCKS_PER_SEC)
        for (volatile int i = 0; i < 1000000; i++)
            continue;
}

int main(int argc, char **argv)
{
    printf("%d\n", (int)getpid());
    fflush(stdout);
    serve(atof(argv[1]));
    return 0;
}
"""


def unique_program(folder, length=12):
    """A program whose name no other process on this machine has."""
    return Path(shutil.copy(compile_text(SERVICE, folder),
                            folder / f"s{secrets.token_hex(length)}"[:length]))


def user_for(source):
    return [] if source == "bpf" else AS_NOBODY


@contextlib.contextmanager
def following(folder, source, *options, as_root=False):
    """Records into profile.hst until the block ends, as an ordinary user if the source allows."""
    need_source(source)
    folder.chmod(0o777)
    log = folder / "log"
    user = [] if as_root else user_for(source)
    with log.open("w") as stderr, started(
            *user, shutil.copy(HOTSTACK, folder), "record", "--source", source,
            *options, cwd=folder, stderr=stderr) as recorder:
        wait_until(lambda: "waiting for" in log.read_text() or recorder.poll() is not None)
        yield recorder
        recorder.send_signal(signal.SIGINT)
        assert recorder.wait(60) == 0, log.read_text()


def serve(source, *command):
    """Runs a command to its end. Gives its pid, and its CPU time by the kernel's account."""
    # So that the time of the change of user is not the service's.
    user = {"user": 65534, "group": 65534, "extra_groups": []} if user_for(source) else {}
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, **user) as process:
        output = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    return int(output.split()[0]), usage.ru_utime + usage.ru_stime


def recorded_pids(folder):
    return {process["pid"] for process in load_tables(folder / "profile.hst").processes}


def descriptors(process):
    return len(os.listdir(f"/proc/{process.pid}/fd"))


def share_in_user_mode(folder, service):
    """What an ordinary user's perf events cover of a launched command. The rest is the kernel's,
    and grows with the machine's load."""
    info = record(folder, service, 0.5, source="perf", as_nobody=True).info
    return min(1, info["samples"] / info["rate_hz"] / info["cpu_s"])


@pytest.mark.parametrize("source, as_root, life_s", [
    ("bpf", True, 0.1), ("perf", True, 0.15), ("perf", False, 0.2), ("ptrace", False, 0.1),
])
def test_ten_restarts_are_one_recording(tmp_path, source, as_root, life_s):
    if as_root:
        need_root("to sample the kernel")
    service = unique_program(tmp_path)
    reachable = share_in_user_mode(tmp_path, service) if source == "perf" and not as_root else 1
    with following(tmp_path, source, "--name", service.name, as_root=as_root) as recorder:
        lives = [serve(source, service, life_s)]
        at_first = descriptors(recorder)
        lives += [serve(source, service, life_s) for _ in range(10)]
        assert descriptors(recorder) < at_first + 10
    recording = load(tmp_path / "profile.hst")
    assert recorded_pids(tmp_path) == {pid for pid, _ in lives}
    assert recording.info["command"] == f"processes named {service.name}"
    covered = recording.total / recording.info["rate_hz"] / sum(cpu_s for _, cpu_s in lives)
    print(f"{source}: {covered:.1%} covered, of {reachable:.1%}")
    with statistical():
        assert 0.95 * reachable <= covered <= 1.05
        assert recording.share("main", "serve") > 90


@pytest.mark.parametrize("source", SOURCES)
def test_other_processes_leave_no_trace(tmp_path, source):
    service = unique_program(tmp_path)
    # Its name only starts with the service's, and its arguments hold that too.
    other = shutil.copy(service, tmp_path / f"{service.name}2")
    with following(tmp_path, source, "--events", "--name", service.name):
        serve(source, other, 0.05, 0, service.name)
        pid, _ = serve(source, service, 0.1)
    tables = load_tables(tmp_path / "profile.hst")
    assert recorded_pids(tmp_path) == {pid}
    assert other.name not in repr(tables.tables()) + (tmp_path / "log").read_text()


# Its exec has much memory to free, and its busy child leaves it next to no time for that.
STARVED_IN_EXEC = """
import mmap, os
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
if os.fork() == 0:
    while True: pass
memory = mmap.mmap(-1, 200 << 20, mmap.MAP_PRIVATE)
memory.madvise(mmap.MADV_NOHUGEPAGE)
memory[::4096] = bytes(len(memory) // 4096)
print(flush=True)
os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
os.execv("/bin/sleep", ["sleep", "60"])
"""


def test_a_stranger_that_starves_in_an_exec_is_not_waited_for(tmp_path):
    """Some of its files in /proc cannot be read until it goes on."""
    need("strace")
    need_source("ptrace")
    with started(sys.executable, "-c", STARVED_IN_EXEC, stdout=subprocess.PIPE) as stranger:
        def is_in_exec():
            return Path(f"/proc/{stranger.pid}/statm").read_text().split()[3] == "0"

        def has_new_name():
            return Path(f"/proc/{stranger.pid}/comm").read_text() == "sleep\n"

        stranger.stdout.readline()
        wait_until(lambda: is_in_exec() or has_new_name())
        run("strace", "-f", "-o", tmp_path / "calls", "-e", "%file", HOTSTACK, "record",
            "--source", "ptrace", "-d", "0.05", "--name", secrets.token_hex(6), cwd=tmp_path,
            env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0"})
        stayed_in_exec = is_in_exec()
    files = re.findall(rf'"/proc/{stranger.pid}/(?:task/\d+/)?(\w+)"',
                       (tmp_path / "calls").read_text())
    assert files[0] == "statm"
    if not stayed_in_exec:
        pytest.skip("this machine finished the exec too soon")
    assert set(files) == {"statm", "comm"}


def test_the_memory_of_others_is_not_read(tmp_path):
    need("strace")
    need_source("perf")
    service, other = unique_program(tmp_path), unique_program(tmp_path)
    with started("sleep", 60) as idle, started(other, 60, stdout=subprocess.DEVNULL) as busy:
        run("strace", "-f", "-o", tmp_path / "calls", "-e", "%file,process_vm_readv", HOTSTACK,
            "record", "--source", "perf", "-d", "0.1", "--name", service.name, cwd=tmp_path,
            env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0"})
    calls = (tmp_path / "calls").read_text().splitlines()
    for pid in (idle.pid, busy.pid):
        files = {call.split('"')[1].rpartition("/")[2] for call in calls
                 if f'"/proc/{pid}/' in call}
        assert files == {"statm", "stat", "exe"}
        assert not any(f"process_vm_readv({pid}," in call for call in calls)


@pytest.mark.parametrize("source, options", [
    ("bpf", ["--no-children"]), ("perf", []), ("perf", ["--no-children", "--wall"]), ("ptrace", []),
])
def test_workers_that_match_and_are_children_count_once(tmp_path, source, options):
    worker = unique_program(tmp_path)
    master = shutil.copy("/bin/sh", tmp_path / f"{worker.name}-sh")
    with following(tmp_path, source, "--name", f"{worker.name}*", *options):
        _, cpu_s = serve(source, master, "-c", f"sleep 0.1; {worker} 0.15 & {worker} 0.15; wait")
    recording = load(tmp_path / "profile.hst", "--state", "running")
    with statistical():
        assert recording.total / recording.info["rate_hz"] == pytest.approx(cpu_s, rel=0.15)


def test_a_long_name_must_match_to_its_end(tmp_path):
    service = unique_program(tmp_path, length=20)
    twin = shutil.copy(service, tmp_path / f"{service.name[:-1]}x")
    with following(tmp_path, "perf", "--name", service.name):
        serve("perf", twin, 0.05)
        pid, _ = serve("perf", service, 0.1)
    assert recorded_pids(tmp_path) == {pid}


@pytest.mark.parametrize("source", ["perf", "ptrace"])
def test_another_users_process_is_reported(tmp_path, source):
    need_root("to be two users")
    service = unique_program(tmp_path)
    with (started(service, 60, stdout=subprocess.DEVNULL),
          following(tmp_path, source, "--name", service.name)):
        pid, _ = serve(source, service, 0.1)
    assert recorded_pids(tmp_path) == {pid}
    assert "left out 1 matching process that" in (tmp_path / "log").read_text()


@pytest.fixture
def cgroup():
    """The folder of a cgroup of our own, which has a child, and a sibling with a longer name."""
    need_root("to make a cgroup")
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    roots = [row[1] for row in mounts if row[2] == "cgroup2" and os.access(row[1], os.W_OK)]
    if not roots:
        pytest.skip("no cgroup file system is writable")
    folder = Path(roots[0]) / f"hotstack-{secrets.token_hex(6)}.service"
    yield folder
    for made in (folder / "inner", folder, Path(f"{folder}2")):
        with contextlib.suppress(FileNotFoundError):
            made.rmdir()


@pytest.mark.parametrize("source, spelling", [("bpf", "{folder}/"), ("perf", "/{name}"),
                                              ("ptrace", "{name}")])
def test_a_cgroup_is_followed_when_it_is_made_again(tmp_path, cgroup, source, spelling):
    service = unique_program(tmp_path)

    def serve_in(folder):
        folder.mkdir(parents=True)
        script = f'echo $$ > {folder}/cgroup.procs && exec "$@"'
        pid = int(run("sh", "-c", script, "sh", *user_for(source), service, 0.1).stdout)
        folder.rmdir()
        return pid

    with following(tmp_path, source, "--cgroup", spelling.format(folder=cgroup, name=cgroup.name)):
        serve_in(Path(f"{cgroup}2"))
        pids = {serve_in(cgroup), serve_in(cgroup / "inner")}
    assert recorded_pids(tmp_path) == pids
    assert load(tmp_path / "profile.hst").count("serve") > 0
    assert "left out" not in (tmp_path / "log").read_text()


def test_top_finds_a_running_process(tmp_path):
    service = unique_program(tmp_path)
    with (started(service, 60, stdout=subprocess.DEVNULL),
          started(HOTSTACK, "top", "--batch", "--interval", "200ms", "--name", service.name,
                  stdout=subprocess.PIPE) as top):
        assert any("serve" in line for line, _ in zip(top.stdout, range(300)))


def test_no_match_is_said_and_saves_an_empty_profile(tmp_path):
    result = hotstack("record", "-d", "0.1", "--name", secrets.token_hex(6), cwd=tmp_path)
    assert "no process matched" in result.stderr
    assert json.loads(hotstack("info", "--json", cwd=tmp_path).stdout)["samples"] == 0


@pytest.mark.parametrize("options, message", [
    (["--name", ""], "takes a program's name"), (["--name", "/no/such"], "without its folder"),
    (["--cgroup", ""], "takes a path"), (["--name", "no-such", "true"], "more than one target"),
])
def test_mistakes_are_explained(tmp_path, options, message):
    assert message in hotstack("record", *options, cwd=tmp_path, status=125).stderr
