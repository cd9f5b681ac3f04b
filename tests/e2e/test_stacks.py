"""`hotstack stacks`: each thread's stack, owners of locks, deadlocks, goroutines and the GIL."""

import json
import re
import secrets
import shutil
import sys
from pathlib import Path

import pytest

from support import (AS_NOBODY, HOTSTACK, compile_program, hotstack, need, need_root, need_source,
                     run, wait_until)
from support.dumps import (HUNG, await_rest, by_name, check_gil, check_goroutines, dump, names,
                           ready, thread_statuses)

RING = {"ring0": "ring1", "ring1": "ring2", "ring2": "ring0", "behind_ring": "ring1"}
HELD_BY_MAIN = ["recursive", "checking", "robust", "inheriting", "timed"]
LOOKALIKES = ["copy", "semaphore", "stream", "condition"]


def owners(answer):
    name_of = {thread["tid"]: thread["name"] for thread in answer["threads"]}
    return {thread["name"]: name_of[thread["waits_for"]] for thread in answer["threads"]
            if "waits_for" in thread}


def cycles(answer):
    name_of = {thread["tid"]: thread["name"] for thread in answer["threads"]}
    return sorted(sorted(name_of[tid] for tid in each["tids"]) for each in answer["deadlocks"])


def check_glibc_owners(answer):
    assert owners(answer) == {**RING, "itself": "itself",
                              **dict.fromkeys([*HELD_BY_MAIN, "normal", "signalled"], "locks")}
    assert cycles(answer) == [["itself"], ["ring0", "ring1", "ring2"]]
    threads = by_name(answer)
    assert not any("lock" in threads[name] for name in LOOKALIKES)
    assert threads["timed"]["lock"]["has_timeout"] and threads["shared"]["lock"]["shared"]
    assert not threads["abandoned"]["lock"]["shared"]


@pytest.mark.parametrize("flags", [[], pytest.param(["-m32", "-static"], marks=pytest.mark.slow)],
                         ids=" ".join)
def test_owners_of_glibc_s_mutexes(tmp_path, flags):
    with ready(compile_program(HUNG / "locks.c", tmp_path, *flags), "hung") as target:
        await_rest(target.pid)
        answer = dump(target.pid)
        text = hotstack("stacks", "-p", target.pid).stdout
    check_glibc_owners(answer)
    ring = re.search(r"^Deadlock:\n((?:    thread \d+ \(ring.*\n)+)", text, re.M)[1]
    assert sorted(re.findall(r"\((\w+)\) waits for mutex 0x\w+, held by thread \d+ \((\w+)\)",
                             ring)) == list(RING.items())[:3]
    assert "which it holds itself" in text and "was not found and may have ended" in text


def test_musl_records_no_owner_of_a_normal_mutex(tmp_path):
    with ready(compile_program(HUNG / "locks.c", tmp_path, compiler="musl-gcc"), "hung") as target:
        await_rest(target.pid)
        answer = dump(target.pid)
    assert owners(answer) == {**RING, **dict.fromkeys([*HELD_BY_MAIN, "signalled"], "locks")}
    assert cycles(answer) == [["ring0", "ring1", "ring2"]]
    assert not any("lock" in by_name(answer)[name] for name in [*LOOKALIKES, "normal", "itself"])


def test_with_no_names_only_the_kernel_s_owners_are_given(tmp_path):
    with ready(compile_program(HUNG / "locks.c", tmp_path, "-static", "-s"), "hung") as target:
        await_rest(target.pid)
        assert owners(dump(target.pid)) == {"inheriting": "locks"}


def test_owners_in_another_pid_namespace(tmp_path):
    need_root("to make a pid namespace")
    with ready("unshare", "--pid", "--fork", compile_program(HUNG / "locks.c", tmp_path),
               "hung") as target:
        pid = int(Path(f"/proc/{target.pid}/task/{target.pid}/children").read_text())
        await_rest(pid)
        answer = dump(pid)
    check_glibc_owners(answer)
    normal = by_name(answer)["normal"]
    assert (normal["waits_for"], normal["lock"]["recorded_owner"]) == (pid, 1)


def test_contention_is_no_deadlock(tmp_path):
    with ready(compile_program(HUNG / "locks.c", tmp_path), "contended") as target:
        for _ in range(5):
            answer = dump(target.pid)
            assert len(answer["threads"]) == 7 and answer["deadlocks"] == []


@pytest.mark.slow
@pytest.mark.parametrize("optimization", ["-O0", "-O2"])
def test_stacks_and_lines_are_those_of_gdb(tmp_path, optimization):
    need("gdb")
    with ready(compile_program(HUNG / "locks.c", tmp_path, optimization), "hung") as target:
        await_rest(target.pid)
        answer = dump(target.pid)
        text = run("gdb", "-nx", "-batch", "-p", target.pid, "-ex", "set width 0", "-ex",
                   "set backtrace past-main", "-ex", "set print frame-arguments presence",
                   "-ex", "thread apply all bt").stdout
    own_frame = re.compile(r"^#\d+ +(?:0x\w+ in )?(\S+) .* at \S*locks\.c:(\d+)$", re.M)
    theirs = {int(tid): own_frame.findall(body)
              for tid, body in re.findall(r"^Thread .*\(LWP (\d+)\).*\n((?:#.*\n)+)", text, re.M)}
    ours = {thread["tid"]: [(frame["name"], str(frame["line"])) for frame in thread["frames"]
                            if frame["file"].endswith("locks.c")] for thread in answer["threads"]}
    assert len(ours) == 19 and all(ours.values()) and ours == theirs
    assert {names(thread)[-1] for thread in answer["threads"]} <= {"_start", "clone", "clone3"}


def test_threads_with_one_stack_are_grouped(tmp_path):
    with ready(compile_program(HUNG / "locks.c", tmp_path), "crowd", 40) as target:
        await_rest(target.pid)
        text = hotstack("stacks", "-p", target.pid).stdout
        tids = set(thread_statuses(target.pid))
    title, *groups = text.split("\n\n")
    assert title == f"Process {target.pid} (locks): 41 threads"
    assert sorted(group.partition(":")[0] for group in groups) == [
        "20 threads", "20 threads", f"Thread {target.pid} (locks)"]
    assert set(map(int, re.findall(r"(\d+) \(\w+\)", text))) == tids
    assert text.count("\n    take ") == 1 and text.index("\n    take ") < text.rindex("run_job")


def test_by_name(tmp_path):
    name = f"s{secrets.token_hex(5)}"
    program = compile_program(HUNG / "sleepers.c", tmp_path, output=name)
    assert "no process matched" in hotstack("stacks", "--name", name, status=2).stderr
    with ready(program, "a") as first, ready(program, "b", "spin") as second:
        answer = json.loads(hotstack("stacks", "--name", name + "*", "--json").stdout)
    assert sorted((thread["pid"], thread["name"]) for thread in answer["threads"]) == sorted([
        (first.pid, name), (first.pid, "a"), (second.pid, name), (second.pid, "b"),
        (second.pid, "spin")])


def test_by_cgroup(tmp_path):
    """The name keeps it to our own process, whatever else is in that cgroup."""
    name = f"s{secrets.token_hex(5)}"
    with ready(compile_program(HUNG / "sleepers.c", tmp_path, output=name)) as target:
        cgroup = Path(f"/proc/{target.pid}/cgroup").read_text().splitlines()[-1].split(":", 2)[2]
        assert f"Process {target.pid} " in hotstack("stacks", "--name", name, "--cgroup",
                                                    cgroup).stdout
        hotstack("stacks", "--name", name, "--cgroup", f"{name}.service", status=2)


def test_names_stay_text(tmp_path):
    with ready(compile_program(HUNG / "sleepers.c", tmp_path), "\x1b[2J\nDeadlock:") as target:
        text = hotstack("stacks", "-p", target.pid).stdout
        answer = hotstack("stacks", "-p", target.pid, "--json").stdout
    assert "\x1b" not in text + answer and "\nDeadlock" not in text and "\\x1b[2J" in text
    assert len(json.loads(answer)["threads"]) == 2


def test_an_ordinary_user_needs_no_privilege(tmp_path):
    profiler = shutil.copy(HOTSTACK, tmp_path)
    with ready(*AS_NOBODY, compile_program(HUNG / "locks.c", tmp_path), "hung") as target:
        await_rest(target.pid)
        check_glibc_owners(json.loads(run(*AS_NOBODY, profiler, "stacks", "-p", target.pid,
                                          "--json").stdout))


@pytest.mark.parametrize("refused", ["ptrace", "ptrace,bpf"])
def test_without_ptrace_a_sampler_is_used(tmp_path, monkeypatch, refused):
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")  # the leak checker needs ptrace
    need_source("perf")
    refuse = compile_program("refuse_calls.c", tmp_path)
    with ready(compile_program(HUNG / "sleepers.c", tmp_path), "a") as target:
        await_rest(target.pid)
        answer = json.loads(run(refuse, refused, HOTSTACK, "stacks", "-p", target.pid,
                                "--json").stdout)
    assert "polls" in names(by_name(answer)["a"]) and "seccomp" in answer["notes"][0]


@pytest.mark.parametrize("words, message", [
    ([], "one running target"), (["true"], "one running target"),
    (["-p", "1", "--name", "a"], "one running target"), (["-p", "x"], "process ids"),
    (["-p", "2147483647"], "2147483647"), (["2147483647"], "write -p 2147483647")])
def test_a_bad_target(words, message):
    assert message in hotstack("stacks", *words, status=2).stderr


def test_who_has_the_gil():
    check_gil(sys.executable)


def test_goroutines_of_a_stripped_program_are_those_that_go_lists(tmp_path):
    need("go")
    check_goroutines("go", tmp_path, "-ldflags=-s -w")


JAVA = """public class Hung {
    static void hangs() throws Exception { System.out.println("ready"); Thread.sleep(3600000); }
    public static void main(String[] words) throws Exception { hangs(); }
}"""

SCRIPTS = {
    "python3": "import time\ndef hangs(): print('ready', flush=True); time.sleep(3600)\nhangs()",
    "ruby": "STDOUT.sync = true\ndef hangs; puts 'ready'; sleep 3600; end\nhangs",
    "php": "<?php\nfunction hangs() { echo \"ready\\n\"; sleep(3600); }\nhangs();",
    "perl": "$| = 1;\nsub hangs { print \"ready\\n\"; sleep 3600 }\nhangs();",
    "node": ("const fs = require('fs');\nfunction hangs() { fs.writeSync(1, 'ready\\n'); "
             "Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0); }\nhangs();"),
    "java": JAVA,
}


@pytest.mark.parametrize("runtime", [pytest.param(name, marks=[pytest.mark.slow] * (
    name in ("node", "java"))) for name in SCRIPTS])
def test_script_frames(tmp_path, runtime):
    need(runtime)
    script = tmp_path / ("Hung.java" if runtime == "java" else "hung")
    script.write_text(SCRIPTS[runtime])

    def hung_thread(pid):
        return [thread for thread in dump(pid, "--frames", "script")["threads"]
                if thread["state"] == "blocked" and any("hangs" in name for name in names(thread))]

    program = sys.executable if runtime == "python3" else runtime
    with ready(program, script) as target:
        thread, = wait_until(lambda: hung_thread(target.pid), timeout=20)
        native = hotstack("stacks", "-p", target.pid, "--frames", "native").stdout
    place = next(index for index, name in enumerate(names(thread)) if "hangs" in name)
    lines = [(Path(frame["file"]).name, frame["line"]) for frame in thread["frames"]]
    assert lines[place:][:2] == [(script.name, 2), (script.name, 3)]
    assert "hangs" not in native
