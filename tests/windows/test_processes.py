"""Launching, attaching, children, and what the target can and cannot tell."""

import contextlib
import os
import pty
import re
import shutil
import signal
import subprocess
import sys

import pytest
from support import load, started, statistical, wait_until
from support.synthetic import report

from windows.wine import (
    EXE, GCC_32, GCC_64, await_word, exe, loader_for, program, record_exe, record_until_sampled,
    said, windows_path, wine_started,
)


def arguments_seen(text):
    return [bytes.fromhex(word).decode("utf-16-be")
            for word in re.findall(r"^argument (\w*)$", text, re.M)]


def test_arguments_and_streams_reach_the_target(tmp_path):
    words = ["", "two words", "ends\\", "ends with space \\", 'say "hi"', '\\"', "a\\\\b", "\t",
             "*", "%PATH%", "it's", "{a,b}", "é世\U0001f600", "--wall", "a&b"]
    folder = tmp_path / "földer 世"
    folder.mkdir()
    target = folder / "éc ho.exe"
    shutil.copy(program("echo", "-municode"), target)
    result = exe("record", "-q", "--", target, *words, cwd=tmp_path, input="a line\n")
    assert arguments_seen(result.stdout) == words
    assert "input a line" in result.stdout
    assert said(result.stdout, "debugger") == said(result.stdout, "heap_variable") == 0
    assert result.stderr == ""


@pytest.mark.parametrize("compiler", [GCC_64, GCC_32])
def test_a_child_has_its_command_line(tmp_path, compiler):
    path = tmp_path / "profile.hst"
    target = windows_path(program("patient", compiler=compiler))
    with wine_started(EXE, "record", "cmd", "/c", target, "é世.c", "--password", "hush",
                      cwd=tmp_path) as profiler:
        await_word(profiler, "warm")
        wait_until(lambda: path.exists() and load(path).count("keep_busy"))
        profiler.communicate("stop\n")
    [row] = report(path, "--by", "process", "--process", "patient.exe")["rows"]
    assert row["command"].endswith("é世.c --password ***")
    assert load(path).info["command"].endswith("--password ***")


def test_no_arguments(tmp_path):
    facts = record_until_sampled(tmp_path, program("split"), "--no-arguments").info
    assert facts["command"].endswith("split.exe") and facts["command_lines"] == 0 < facts["samples"]


def test_batch_file_is_found_and_its_arguments_stay_text(tmp_path):
    (tmp_path / "bin").mkdir()
    echo = windows_path(program("echo", "-municode"))
    (tmp_path / "bin/tool.cmd").write_text(f"@{echo} %*\n")
    options = {"cwd": tmp_path, "env": {**os.environ, "WINEPATH": windows_path(tmp_path / "bin")}}
    result = exe("record", "-q", "tool", "two words", "a&echo b", **options)
    assert arguments_seen(result.stdout) == ["two words", "a&echo b"]
    assert "cmd.exe" in exe("record", "tool", "%PATH%", status=125, **options).stderr


def test_exit_statuses(tmp_path):
    exe("record", "-q", program("split"), "0", "77", cwd=tmp_path, status=77)
    assert "not found" in exe("record", "absent", cwd=tmp_path, status=127).stderr
    (tmp_path / "text.exe").write_text("not a program")
    assert "text.exe" in exe("record", "text.exe", cwd=tmp_path, status=126).stderr
    assert "no such process" in exe("record", "-p", "999996", cwd=tmp_path, status=125).stderr
    assert "debugger" in exe("record", "--all", "--events", cwd=tmp_path, status=125).stderr
    result = exe("record", "-o", "absent/out.hst", program("split"), "0", cwd=tmp_path, status=125)
    assert result.stdout == ""


@pytest.mark.parametrize("how", ["now", "leave", "breakaway"])
def test_children_of_a_command(tmp_path, how):
    child = f"{windows_path(program('split', compiler=GCC_32))} 1200"
    recording = record_exe(tmp_path, program("parent"), how, child)
    sampled = load(recording.path, "--process", "split.exe")
    assert sampled.count("main") > 0
    with statistical():
        assert sampled.count("main", "light") > 100


def test_no_children(tmp_path):
    child = f"{windows_path(program('split'))} 300"
    recording = record_exe(tmp_path, "--no-children", program("parent"), "now", child)
    assert "light_ms" in recording.stdout and recording.count("heavy") == 0


@pytest.mark.parametrize("options", [[], ["--events"]], ids=["plain", "debugger"])
def test_children_of_an_attached_process(tmp_path, options):
    child = f"{windows_path(program('split'))} 800"
    with wine_started(program("parent"), "asked", child) as parent:
        pid = await_word(parent, "parent")
        with wine_started(EXE, "record", *options, "-p", pid, cwd=tmp_path) as profiler:
            next(line for line in profiler.stderr if "recording" in line)
            parent.communicate("go\n")
            profiler.communicate()
    assert (parent.returncode, profiler.returncode) == (0, 0)
    sampled = load(tmp_path / "profile.hst")
    with statistical():
        assert sampled.count("main", "light") > 100


@pytest.mark.parametrize("compiler", [GCC_64, GCC_32], ids=["64", "32"])
@pytest.mark.parametrize("options", [[], ["--events"]], ids=["plain", "debugger"])
def test_attached_target_runs_on(tmp_path, options, compiler):
    with wine_started(program("patient", compiler=compiler)) as target:
        pid = await_word(target, "pid")
        await_word(target, "warm")
        recording = record_exe(tmp_path, *options, "-d", "0.6", "-p", pid)
        output, _ = target.communicate("stop\n")
    assert target.returncode == 9 and said(output, "debugger") == 0
    assert recording.info["cpu_s"] <= recording.info["duration_s"] + 0.05
    with statistical():
        assert recording.share("main", "keep_busy") > 90


def test_duration_saves_and_then_waits(tmp_path):
    with wine_started(EXE, "record", "-d", "0.5", program("patient"), cwd=tmp_path) as profiler:
        next(line for line in profiler.stderr if "waiting for the command" in line)
        assert load(tmp_path / "profile.hst").info["complete"]
        profiler.communicate("stop\n")
    assert profiler.returncode == 9


def test_interrupt_ends_an_attached_recording(tmp_path):
    with wine_started(program("patient")) as target:
        pid = await_word(target, "pid")
        with wine_started(EXE, "record", "-p", pid, cwd=tmp_path) as profiler:
            next(line for line in profiler.stderr if "recording" in line)
            path = tmp_path / "profile.hst"
            wait_until(lambda: path.exists() and load(path).count("keep_busy"))
            profiler.send_signal(signal.SIGINT)  # which Wine turns into Ctrl+C
            assert profiler.wait() == 0
        target.communicate("stop\n")
    assert target.returncode == 9 and load(path).info["complete"]


def read_terminal(terminal, until):
    """What appears up to that text, or to the end, without the escapes of Wine's console."""
    data, text = b"", ""
    with contextlib.suppress(OSError):
        while until not in text:
            data += os.read(terminal, 4096)
            text = re.sub(r"\x1b\[[\d;?]*[A-Za-z]", "", data.decode(errors="replace"))
    return text


def test_console_shows_unicode_and_passes_on_interrupts(tmp_path):
    terminal, other_end = pty.openpty()
    own_terminal = ("import fcntl, os, sys, termios; fcntl.ioctl(0, termios.TIOCSCTTY, 0);"
                    "os.execvp(sys.argv[1], sys.argv[1:])")
    words = [loader_for(EXE), EXE, "record", "-o", "é世.hst", windows_path(program("patient"))]
    with started(sys.executable, "-c", own_terminal, *words, cwd=tmp_path, stdin=other_end,
                 stdout=other_end, stderr=other_end) as profiler:
        os.close(other_end)
        read_terminal(terminal, "warm")
        os.write(terminal, b"\x03")
        shown = read_terminal(terminal, "report")
        assert profiler.wait() == 9
    os.close(terminal)
    assert "interrupted" in shown and "é世.hst" in shown
    recording = load(tmp_path / "é世.hst")
    with statistical():
        assert recording.count("keep_busy") > 50


@pytest.mark.timeout(600)
@pytest.mark.parametrize("options, kills", [([], 60), (["--events"], 12)], ids=["plain", "events"])
def test_killing_the_profiler_leaves_no_thread_suspended(tmp_path, options, kills):
    # A kill inside CreateProcess leaves the unborn watchdog suspended, and under Wine it would hold
    # a pipe open for ever. So the output goes to a file.
    with (open(tmp_path / "said", "w") as said_to,
          wine_started(program("killer", "-lntdll"), EXE, kills, *options, cwd=tmp_path,
                       stdout=said_to, stderr=subprocess.DEVNULL) as killer):
        assert killer.wait() == 0
    output = (tmp_path / "said").read_text()
    print(output)
    assert said(output, "stuck") == 0 and said(output, "alive") == 3
    assert said(output, "parked") == 1  # another's suspension is not undone
    assert said(output, "sampled") == kills * 5 // 6
    assert said(output, "caught") >= kills // 6  # so the watchdog had work to do


@pytest.mark.parametrize("compiler", [GCC_64, GCC_32], ids=["64", "32"])
def test_events_are_logged_and_reach_the_target(tmp_path, compiler):
    target = program("noisy", compiler=compiler)
    result = exe("record", "--events", target, "events", cwd=tmp_path)
    for word in ("breakpoints", "own_exceptions", "unwinds"):
        assert said(result.stdout, word) == 1
    log = result.stderr
    assert "hello \\x1b[31m debugger" in log and "\x1b" not in log
    assert re.findall(r"first-chance exception 0x(\w+)", log) == ["80000003", "e0001234"]
    assert "named: old style" in log
    assert re.findall(r" (\w+) 0x\S+ .*version.dll", log) == ["loaded", "unloaded"]
    assert f"process {said(result.stdout, 'pid')} exited with status 0" in log


@pytest.mark.parametrize("options", [[], ["--events"]], ids=["plain", "debugger"])
def test_crash_reaches_the_targets_own_filter(tmp_path, options):
    exe("record", *options, program("noisy"), "crash", cwd=tmp_path, status=42)


def test_debug_events_do_not_starve_sampling(tmp_path):
    recording = record_exe(tmp_path, "--events", program("noisy"), "flood")
    assert recording.stderr.count("debug text: again") == said(recording.stdout, "lines")
    with statistical():
        assert recording.share("main", "flood") > 80
        assert recording.total / recording.info["rate_hz"] > 0.8 * recording.info["cpu_s"]
