"""What `hotstack record` does when it cannot start, cannot write, or is interrupted."""

import os
import resource
import signal
import subprocess

import pytest
from support import HOTSTACK, compile_program, hotstack, is_running, load, need_root, record
from support import started, wait_until
from support.tolerance import statistical

FAILED_STARTS = [
    (["no-such-program"], 127, "no-such-program: command not found"),
    (["4321"], 127, "write -p 4321"),
    (["-p", "4194999", "sleep", "1"], 125, "write -d SECONDS"),
    (["data.txt"], 127, "write ./data.txt"),
    (["./data.txt"], 126, "cannot run ./data.txt: Permission denied"),
    (["./orphan.sh"], 127, "its interpreter is missing"),
    (["-p", "4194999"], 125, "4194999"),
    (["-p", "twelve"], 125, "--pid takes process ids"),
    (["-p", "0"], 125, "--pid takes process ids"),
    (["-r", "0", "touch", "ran"], 125, "--rate takes"),
    (["-r", "fast", "touch", "ran"], 125, "not 'fast'"),
    (["-r", "-5", "touch", "ran"], 125, "not '-5'"),
    (["-d", "soon", "touch", "ran"], 125, "--duration takes a time"),
    (["-d", "0", "touch", "ran"], 125, "--duration must be"),
    (["--source", "magic", "touch", "ran"], 125, "not 'magic'"),
    (["--source", "win32", "touch", "ran"], 125, "no source 'win32'"),
    (["--event", "moods", "touch", "ran"], 125, "moods"),
    (["--symbols", "nowhere", "touch", "ran"], 125, "nowhere is not a folder"),
    (["--keep", "2", "touch", "ran"], 125, "--keep needs --rotate"),
    (["--colour", "touch", "ran"], 125, "no option '--colour'"),
    (["-o", "missing/out.hst", "touch", "ran"], 125, "its folder does not exist"),
    (["-o", ".", "touch", "ran"], 125, "it is a folder"),
    (["-o", "/proc/out.hst", "touch", "ran"], 125, "cannot write /proc/out.hst"),
    (["-o"], 125, "--output needs a value"),
    ([], 125, "nothing to sample"),
]


@pytest.mark.parametrize("words, status, cause", FAILED_STARTS,
                         ids=[" ".join(words) for words, *_ in FAILED_STARTS])
def test_a_failed_start_names_its_cause_and_costs_nothing(tmp_path, words, status, cause):
    files = {"profile.hst": "earlier", "profile.hst.old": "earliest", "data.txt": "",
             "orphan.sh": "#!/no/such/shell\n"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "orphan.sh").chmod(0o755)
    result = hotstack("record", *words, cwd=tmp_path, status=status)
    assert cause in result.stderr
    assert result.stderr.count("\n") <= 2
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == files


def test_a_closed_folder_in_the_path_does_not_hide_the_cause(tmp_path):
    (tmp_path / "closed").mkdir(mode=0)
    (tmp_path / "data.txt").touch()
    record(tmp_path, "true", as_nobody=True)
    environment = {**os.environ, "PATH": f"{tmp_path}/closed:{tmp_path}:/usr/bin:/bin"}
    for command, status, cause in (("no-such-program", 127, "command not found"),
                                   ("data.txt", 126, "Permission denied")):
        recording = record(tmp_path, command, as_nobody=True, status=status, env=environment)
        assert cause in recording.stderr


def test_an_output_that_cannot_be_replaced_is_found_before_the_command_runs(tmp_path):
    (tmp_path / "profile.hst").write_text("earlier")
    (tmp_path / "profile.hst.old").mkdir()
    os.mkfifo(tmp_path / "pipe")
    assert "profile.hst.old" in hotstack("record", "touch", "ran", cwd=tmp_path, status=125).stderr
    assert "nothing reads" in hotstack("record", "-o", "pipe", "touch", "ran", cwd=tmp_path,
                                       status=125).stderr
    assert not (tmp_path / "ran").exists()


def test_so_is_another_users_file_in_a_shared_folder(tmp_path):
    need_root("to own a file that the user does not")
    record(tmp_path, "true")
    recording = record(tmp_path, "touch", "ran", as_nobody=True, status=125,
                       preexec_fn=lambda: tmp_path.chmod(0o1777))
    assert "Permission denied" in recording.stderr
    assert not (tmp_path / "ran").exists()


ONCE_IT_EXISTS = "until test -e profile.hst; do sleep 0.01; done;"


def test_a_file_that_the_target_deletes_is_written_again(tmp_path):
    spin = compile_program("spin.c", tmp_path)
    recording = record(tmp_path, "sh", "-c", f"{spin} 0.1; {ONCE_IT_EXISTS} rm profile.hst")
    assert recording.info["complete"]
    with statistical():
        assert recording.count("heavy") > 50


def test_a_file_that_has_taken_our_name_is_spared(tmp_path):
    script = f"{ONCE_IT_EXISTS} rm profile.hst; echo later >profile.hst"
    summary = hotstack("record", "sh", "-c", script, cwd=tmp_path).stderr
    assert (tmp_path / "profile.hst").read_text() == "later\n"
    [ours] = tmp_path.glob("profile.hst.*")
    assert f"Saved {ours.name}" in summary and load(ours).info["complete"]


def test_messages_for_a_closed_stream_stay_out_of_the_file(tmp_path):
    recording = record(tmp_path, "sh", "-c", "sleep 0.1; test ! -e /proc/$$/fd/2",
                       options=["--events"], preexec_fn=lambda: os.close(2))
    assert recording.info["complete"]


def test_a_full_device_is_reported_and_the_target_runs_on(tmp_path):
    result = hotstack("record", "-o", "/dev/full", "sh", "-c", "sleep 0.4; echo finished",
                      status=125)
    assert result.stdout == "finished\n"
    assert "No space left on device" in result.stderr


def test_a_failure_is_told_while_the_command_still_runs():
    with started(HOTSTACK, "record", "-q", "-o", "/dev/full", "cat", stdin=subprocess.PIPE,
                 stderr=subprocess.PIPE) as profiler:
        assert "No space left on device" in profiler.stderr.readline()
        profiler.stdin.close()
        assert (profiler.stderr.read(), profiler.wait()) == ("", 125)


def test_what_was_written_before_the_disk_filled_opens(tmp_path):
    spin = compile_program("spin.c", tmp_path)
    path = tmp_path / "profile.hst"
    hotstack("record", "-o", path, "-r", "5000", spin, 0.3)
    limit = path.stat().st_size * 4
    script = f"{spin} 100 >/dev/null & read line; kill $! && echo finished"
    with started(HOTSTACK, "record", "-q", "-o", path, "-r", "5000", "sh", "-c", script,
                 preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
                 stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as profiler:
        assert "File too large" in profiler.stderr.readline()
        assert profiler.communicate("\n")[0] == "finished\n"
        assert profiler.returncode == 125
    recording = load(path)
    assert recording.count("heavy") > 0
    assert not recording.info["complete"]


def has_samples(path, least=50):
    return path.exists() and load(path).count("heavy") >= least


@pytest.fixture
def launched(tmp_path):
    """Starts `record` on a long spin, and waits for its file to have samples."""
    def start(*prefix):
        return started(HOTSTACK, "record", "-o", tmp_path / "profile.hst", *prefix,
                       compile_program("spin.c", tmp_path), 1000,
                       stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    return start


def test_ctrl_c_reaches_a_launched_command(tmp_path, launched):
    path = tmp_path / "profile.hst"
    with launched() as profiler:
        wait_until(lambda: has_samples(path), "samples")
        os.killpg(profiler.pid, signal.SIGINT)
        assert profiler.wait() == 128 + signal.SIGINT
        assert not is_running(int(profiler.stdout.readline()))
    assert load(path).info["complete"]


def test_a_second_ctrl_c_stops_the_waiting(tmp_path, launched):
    path = tmp_path / "profile.hst"
    with launched("env", "--ignore-signal=INT") as profiler:
        wait_until(lambda: has_samples(path), "samples")
        os.killpg(profiler.pid, signal.SIGINT)
        sampled = load(path).count("heavy")
        wait_until(lambda: has_samples(path, sampled + 50), "more samples")
        assert profiler.poll() is None
        os.killpg(profiler.pid, signal.SIGINT)
        assert profiler.wait() == 128 + signal.SIGINT
        assert is_running(int(profiler.stdout.readline()))
    assert load(path).info["complete"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_an_attached_recording(tmp_path, number):
    path = tmp_path / "profile.hst"
    with (started(compile_program("spin.c", tmp_path), 1000, stdout=subprocess.DEVNULL) as target,
          started(HOTSTACK, "record", "-o", path, "-p", target.pid,
                  stderr=subprocess.DEVNULL) as profiler):
        wait_until(lambda: has_samples(path), "samples")
        profiler.send_signal(number)
        assert profiler.wait() == 0
        assert is_running(target.pid)
    assert load(path).info["complete"]


def test_a_killed_profiler_leaves_a_named_profile_and_a_running_target(tmp_path, launched):
    path = tmp_path / "profile.hst"
    with launched() as profiler:
        target = int(profiler.stdout.readline())
        wait_until(lambda: has_samples(path, 700), "samples")
        with open(f"/proc/{target}/schedstat") as times:
            used_s = int(times.read().split()[0]) / 1e9
        profiler.kill()
        profiler.wait()
        assert is_running(target)
    recording = load(path)
    assert not recording.info["complete"]
    with statistical():
        assert recording.share("main") > 95
        assert recording.total / 997 > used_s - 1.3
