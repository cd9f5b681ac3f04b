"""`hotstack stacks` wakes no sleeper, and leaves every target as it found it."""

import json
import os
import random
import signal
import subprocess
import time

import pytest

from support import HOTSTACK, compile_program, hotstack, need, started, wait_until
from support.dumps import HUNG, await_rest, by_name, dump, names, ready, switches, thread_statuses


@pytest.fixture
def sleepers(tmp_path):
    return compile_program(HUNG / "sleepers.c", tmp_path)


def states(pid):
    return {status["Name"]: status["State"][0] for status in thread_statuses(pid).values()}


def tracers(pid):
    return {int(status["TracerPid"]) for status in thread_statuses(pid).values()}


def assert_nothing_is_held(pid):
    assert tracers(pid) == {0}
    assert not set(states(pid).values()) & set("tT")


def test_no_sleeping_thread_is_woken(sleepers):
    with ready(sleepers, "a", "b", "vfork") as target:
        wait_until(lambda: states(target.pid)["vfork"] == "D")
        await_rest(target.pid)
        before = switches(target.pid)
        threads = by_name(dump(target.pid))
        assert switches(target.pid) == before
    assert {name: thread["state"] for name, thread in threads.items()} == {
        "sleepers": "blocked", "a": "blocked", "b": "blocked", "vfork": "uninterruptible"}
    for name, function in ("a", "polls"), ("b", "awaits_signal"), ("vfork", "vforks"):
        assert function in names(threads[name])


def test_a_running_thread_runs_on(sleepers):
    with ready(sleepers, "a", "spin") as target:
        wait_until(lambda: "spins" in names(by_name(dump(target.pid))["spin"])[:1])
        assert by_name(dump(target.pid))["spin"]["state"] == "running"
        assert_nothing_is_held(target.pid)


def test_a_stopped_process_stays_stopped(sleepers):
    with ready(sleepers, "spin") as target:
        os.kill(target.pid, signal.SIGSTOP)
        wait_until(lambda: set(states(target.pid).values()) == {"T"})
        await_rest(target.pid)
        before = switches(target.pid)
        threads = by_name(dump(target.pid))
        assert switches(target.pid) == before
        os.kill(target.pid, signal.SIGCONT)
        wait_until(lambda: states(target.pid)["spin"] == "R")
    assert threads["spin"]["state"] == "stopped" and "spins" in names(threads["spin"])


@pytest.mark.slow
def test_another_tracer_keeps_its_target(sleepers):
    need("strace")
    with ready("strace", "-f", "-o", "/dev/null", sleepers, "a", "spin") as tracer:
        with open(f"/proc/{tracer.pid}/task/{tracer.pid}/children") as children:
            pid = int(children.read())
        await_rest(pid, busy=1)
        answer = dump(pid)
        assert tracers(pid) == {tracer.pid}
    threads = by_name(answer)
    assert "polls" in names(threads["a"])
    assert (threads["spin"]["state"], threads["spin"]["frames"]) == ("running", [])
    assert "another tracer" in answer["notes"][0]


def test_a_process_whose_main_thread_has_ended(sleepers):
    with ready(sleepers, "a", "headless") as target:
        wait_until(lambda: states(target.pid)["sleepers"] == "Z")
        thread, = dump(target.pid)["threads"]
    assert "polls" in names(thread)


def test_a_target_that_ends_meanwhile(sleepers):
    for delay_ms in 0, 2, 4, 8, 16:
        with ready(sleepers, "spin", "churn") as target:
            with started(HOTSTACK, "stacks", "-p", target.pid, "--json",
                         stdout=subprocess.PIPE, stderr=subprocess.PIPE) as profiler:
                time.sleep(delay_ms / 1000)
                target.terminate()
                assert target.wait() == -signal.SIGTERM
                output, message = profiler.communicate()
        assert profiler.returncode in (0, 2), message
        assert "hotstack: " in message if profiler.returncode else json.loads(output)["threads"]


@pytest.mark.slow
def test_a_killed_profiler_holds_nothing(sleepers):
    with ready(sleepers, "a", "b", "spin") as target:
        await_rest(target.pid, busy=1)
        for number in [signal.SIGKILL, signal.SIGTERM] * 15:
            with started(HOTSTACK, "stacks", "-p", target.pid, stdout=subprocess.DEVNULL,
                         stderr=subprocess.DEVNULL) as profiler:
                time.sleep(random.uniform(0, 0.015))
                profiler.send_signal(number)
                profiler.wait()
            assert_nothing_is_held(target.pid)
        assert "spins" in hotstack("stacks", "-p", target.pid).stdout
        assert target.poll() is None
