"""`hotstack record`: its streams, exit status, options and summary."""

import gzip
import os
import pty
import re
import signal
import subprocess
import termios

import pytest
from support import HOTSTACK, compile_program, compile_text, hotstack, is_running, load, record
from support import profile_file, started, wait_until
from support.tolerance import statistical


@pytest.fixture
def spin(tmp_path):
    return compile_program("spin.c", tmp_path)


def test_summary_says_what_was_seen_and_what_to_type(tmp_path, spin):
    recording = record(tmp_path, spin, 0.4)
    summary = recording.stderr
    assert f"{recording.total} samples" in summary
    assert f", 0 lost; source {recording.info['source']}, 997 Hz" in summary
    assert re.search(r"^.*% .* spin +spend$", summary, re.M)
    assert f"hotstack view {recording.path}" in summary
    assert "\x1b" not in summary
    assert recording.info["complete"]
    assert recording.info["cpu_s"] == pytest.approx(0.4, abs=0.1)
    with statistical():
        assert float(re.search(r"([\d.]+)% of stacks are whole", summary)[1]) > 98
        assert float(re.search(r"samples cover ([\d.]+)% of", summary)[1]) > 70


def test_the_target_keeps_its_streams_and_quiet_adds_nothing(tmp_path):
    result = hotstack("record", "-q", "sh", "-c", "cat; echo warned >&2", input="typed\n",
                      cwd=tmp_path)
    assert (result.stdout, result.stderr) == ("typed\n", "warned\n")
    assert load(tmp_path / "profile.hst").info["complete"]


def test_the_target_inherits_nothing_of_ours(tmp_path):
    script = "ls /proc/$$/fd; grep -E '^Sig(Blk|Ign)' /proc/self/status; env | grep -v ^_="
    alone = subprocess.run(["sh", "-c", script], cwd=tmp_path, capture_output=True, text=True,
                           stdin=subprocess.DEVNULL)
    assert record(tmp_path, "sh", "-c", script).stdout == alone.stdout


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 7", 7), ("kill -KILL $$", 137)])
def test_the_status_is_the_targets(tmp_path, script, status):
    hotstack("record", "--", "sh", "-c", script, cwd=tmp_path, status=status)


def test_the_status_survives_an_ignored_sigchld(tmp_path):
    how = {"cwd": tmp_path, "preexec_fn": lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN)}
    hotstack("record", "--", "sh", "-c", "exit 7", status=7, **how)
    masks = hotstack("record", "--repeat", 2, "grep", "SigIgn", "/proc/self/status", **how).stdout
    assert [int(mask, 16) >> signal.SIGCHLD - 1 & 1 for mask in masks.split()[1::2]] == [1, 1]


def test_options_after_the_command_are_its_own(tmp_path):
    result = hotstack("record", "-qr500", "echo", "-o", "x", "--help", cwd=tmp_path)
    assert result.stdout == "-o x --help\n"
    assert load(tmp_path / "profile.hst").info["rate_hz"] == 500


def test_an_earlier_profile_is_kept(tmp_path):
    (tmp_path / "profile.hst").write_text("earlier")
    record(tmp_path, "true")
    assert (tmp_path / "profile.hst.old").read_text() == "earlier"
    assert sorted(os.listdir(tmp_path)) == ["profile.hst", "profile.hst.old"]


def test_duration_writes_the_file_and_waits_for_the_command(tmp_path):
    path = tmp_path / "profile.hst"
    with started(HOTSTACK, "record", "-o", path, "-d", "200ms", "sh", "-c", "read line; exit 3",
                 stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as profiler:
        wait_until(lambda: path.exists() and load(path).info["complete"], "the file")
        assert profiler.poll() is None
        profiler.stdin.close()
        assert profiler.wait() == 3
    assert 0.2 <= load(path).info["duration_s"] < 3


def test_an_empty_recording_suggests_no_view(tmp_path):
    summary = record(tmp_path, "true", options=["--delay", "1h"]).stderr
    assert "Saved" in summary and "Next" not in summary


def test_delay_leaves_out_the_start(tmp_path):
    program = compile_text("""
        #include "work.h"
        KEPT void early(void)
        {
            double start = clock_seconds(CLOCK_MONOTONIC);
            while (clock_seconds(CLOCK_MONOTONIC) < start + 0.15) {}
        }
        KEPT void late(void) { spend(0.2); }
        int main(void)
        {
            early();
            nanosleep(&(struct timespec){ .tv_sec = 1, .tv_nsec = 300000000 }, NULL);
            late();
        }""", tmp_path)
    recording = record(tmp_path, program, options=["--delay", "1.2s"])
    assert recording.count("early") == 0
    assert recording.info["cpu_s"] == pytest.approx(0.2, abs=0.06)
    with statistical():
        assert recording.count("late") == pytest.approx(200, rel=0.2)


def test_a_delay_that_outlasts_the_target_is_pointed_out(tmp_path):
    assert "before --delay" in record(tmp_path, "true", options=["--delay", "100"]).stderr


def test_repeat_makes_one_profile_of_several_runs(tmp_path, spin):
    recording = record(tmp_path, spin, 0.1, options=["--repeat", "3"])
    assert len(set(recording.stdout.split())) == recording.info["runs"] == 3
    assert {process["run"] for process in profile_file.load(recording.path).processes} == {0, 1, 2}
    with statistical():
        assert recording.count("main") == pytest.approx(300, rel=0.2)


def test_repeat_stops_at_a_failure(tmp_path, spin):
    assert record(tmp_path, spin, 0, 5, options=["--repeat", "3"], status=5).info["runs"] == 1


def test_events_are_logged(tmp_path, spin):
    recording = record(tmp_path, "sh", "-c", f"{spin} 0.1; true", options=["--events"])
    pid = recording.stdout.strip()
    assert re.search(rf"process {pid} started by \d+", recording.stderr)
    assert re.search(rf"process {pid} loaded 0x\w+-0x\w+: {spin}$", recording.stderr, re.M)
    assert f"process {pid} exited" in recording.stderr


def test_a_busy_child_that_outlives_the_command_is_recorded(tmp_path, spin):
    recording = record(tmp_path, "sh", "-c", f"{spin} 0.4 & sleep 0.1; exit 4", status=4)
    with statistical():
        assert recording.count("main") == pytest.approx(400, rel=0.2)


def test_a_daemon_does_not_hold_the_recording(tmp_path):
    recording = record(tmp_path, "sh", "-c", "sleep 100 >/dev/null 2>&1 & echo $!", timeout=60)
    daemon = int(recording.stdout)
    assert is_running(daemon)
    os.kill(daemon, signal.SIGKILL)


def test_an_idle_target_suggests_wall(tmp_path):
    assert "add --wall" in record(tmp_path, "sleep", 0.3).stderr


def test_a_rate_beyond_the_system_is_lowered_and_reported(tmp_path):
    recording = record(tmp_path, "true", options=["--rate", "50000000"])
    assert recording.info["rate_hz"] <= 100000
    assert "lowered from 50,000,000 Hz" in recording.stderr


def test_a_stack_deeper_than_the_copy_is_marked_and_counted(tmp_path):
    program = compile_text("""
        #include "work.h"
        KEPT int descend(int depth)
        {
            volatile char locals[1000] = { 0 };
            if (depth)
                descend(depth - 1);
            else
                spend(0.2);
            return locals[0];
        }
        int main(void) { return descend(200); }""", tmp_path)
    recording = record(tmp_path, program, source="perf")
    assert recording.count("spend") == recording.count("[truncated]", "spend") > 0
    assert all(stack[0] == "[truncated]" for stack in recording.stacks if "spend" in stack)
    assert f"({recording.info['truncated']} truncated)" in recording.stderr
    assert re.search("To get them whole, .*--source (bpf|ptrace)", recording.stderr)
    with statistical():
        assert recording.count("spend") > 150


def test_few_samples_are_put_down_to_a_failed_command(tmp_path):
    summary = hotstack("record", "sh", "-c", "exit 3", cwd=tmp_path, status=3).stderr
    assert "The command exited with 3" in summary and "--rate" not in summary


def test_secrets_stay_out_of_the_profile(tmp_path):
    program = compile_text("""
        #include <string.h>
        #include "work.h"
        int main(void)
        {
            char copy[4000];
            for (int i = 0; i < 100; i++)
                strcpy(copy + i * 32, getenv("PASSWORD"));
            spend(0.1);
            return strlen(copy) == 0;
        }""", tmp_path)
    secret = "correct-horse-battery"
    recording = record(tmp_path, program, env={**os.environ, "PASSWORD": secret})
    expanded = b"".join(column for *_, columns in
                        profile_file.chunks(recording.path.read_bytes()) for column in columns)
    assert b"main" in expanded
    assert secret.encode() not in expanded
    for kind in ("folded", "firefox", "speedscope", "callgrind", "svg", "gmon", "sp", "pprof"):
        exported = tmp_path / "exported"
        hotstack("export", recording.path, "--format", kind, "-o", exported)
        contents = exported.read_bytes()
        assert secret.encode() not in (gzip.decompress(contents) if kind == "pprof" else contents)


def test_a_hostile_name_stays_text(tmp_path, spin):
    hostile = spin.rename(tmp_path / os.fsdecode(b"a\x1b[2J\n\xff;b"))
    recording = record(tmp_path, hostile, 0.1, options=["--events"])
    assert r"a\x1b[2J\x0a\xff;b" in recording.stderr
    assert "\x1b" not in recording.stderr


def on_terminal(folder, *words, **settings):
    """All that `record` writes to a terminal of its own."""
    pid, terminal = pty.fork()
    if pid == 0:
        termios.tcsetwinsize(0, (24, 100))
        os.chdir(folder)
        os.execve(HOTSTACK, ["hotstack", "record", *map(str, words)],
                  {**os.environ, "TERM": "xterm", **settings})
    shown = b""
    with open(terminal, "rb", buffering=0) as screen:
        try:
            while piece := screen.read(4096):
                shown += piece
        except OSError:  # how a terminal ends
            pass
    assert os.waitpid(pid, 0)[1] == 0
    return shown.decode()


@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_a_terminal_gets_progress_and_colour_unless_refused(tmp_path):
    shown = on_terminal(tmp_path, "sh", "-c", "test -t 0 && test -t 1 && sleep 0.8")
    assert re.search(r"\d\.\d s, \d+ samples", shown)
    assert "\x1b[1m" in shown
    assert not re.search(r"\x1b\[\d+m", on_terminal(tmp_path, "true", NO_COLOR="1"))


@pytest.mark.parametrize("flags, is_advised", [(["-s"], True), ([], False)])
def test_the_summary_says_how_to_name_stripped_code(tmp_path, flags, is_advised):
    stages = compile_program("stages.c", tmp_path, *flags)
    summary = hotstack("record", stages, cwd=tmp_path).stderr
    assert ("in code that stages has no names for" in summary) == is_advised


def test_time_in_the_vdso_has_a_name_and_a_whole_stack(tmp_path):
    program = compile_text("""
        #include "work.h"
        int main(void)
        {
            for (int i = 0; i < 5000000; i++)
                clock_seconds(CLOCK_MONOTONIC);
        }""", tmp_path)
    inside = load(record(tmp_path, program).path, "--focus", "[vdso]")
    assert inside.total > 0
    assert inside.count("main", "clock_gettime") == inside.total
    assert any(stack.count("clock_gettime") == 2 for stack in inside.stacks)  # libc's, then its own
