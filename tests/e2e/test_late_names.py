"""Names that arrive after their frames have been written."""

import platform
import subprocess
from pathlib import Path

import pytest

from support import profile_file
from support.growing import piped_to, samples_so_far
from support.programs import compile_program
from support.recording import load
from support.running import HOTSTACK, hotstack, started, wait_until

RENAMED_FRAMES = 13

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="it generates x86-64 code")


def record_with_late_map(folder, output, **options):
    program = compile_program("late_map.c", folder)
    with started(HOTSTACK, "record", "-q", "-o", output, program, folder / "go",
                 stdout=subprocess.PIPE, **options) as recorder:
        wait_until(lambda: samples_so_far(folder / "profile.hst", "[generated]"), "samples")
        (folder / "go").touch()
        Path(recorder.communicate()[0].strip()).unlink()
        assert recorder.returncode == 0


def has_renamed_frames(path):
    return any(kind == RENAMED_FRAMES for _, kind, _, _ in profile_file.chunks(path.read_bytes()))


def assert_named(path):
    recording = load(path)
    assert recording.info["complete"]
    assert recording.count("named_late") and not recording.count("[generated]")


def test_late_names_reach_a_pipe(tmp_path):
    path = tmp_path / "profile.hst"
    with piped_to(path) as (pipe, descriptor):
        record_with_late_map(tmp_path, pipe, pass_fds=[descriptor])
    assert_named(path)

    # A reader that skips the table finds the same samples under the earlier name.
    assert has_renamed_frames(path)
    older = load(profile_file.load(path).save(tmp_path / "older.hst"))
    assert older.total == load(path).total and older.count("[generated]")


def test_a_file_is_written_again_for_readers_that_know_no_renamed_frames(tmp_path):
    path = tmp_path / "profile.hst"
    path.touch(mode=0o600)
    record_with_late_map(tmp_path, path)
    assert_named(path)
    assert not has_renamed_frames(path)
    assert path.stat().st_mode & 0o777 == 0o600
    assert load(profile_file.load(path).save(tmp_path / "again.hst")).stacks == load(path).stacks


@pytest.mark.parametrize("frame", [0, 1000])
def test_only_a_frame_of_the_file_can_be_renamed(tmp_path, frame):
    profile = profile_file.Profile()
    profile.sample("main;work", 3)
    path = profile.save(tmp_path / "a.hst")
    with path.open("ab") as file:
        file.write(profile_file.chunk(RENAMED_FRAMES, 1, [[0]] * 7 + [[frame]]))
    assert "damaged" in hotstack("report", path, status=2).stderr
