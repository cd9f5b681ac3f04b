"""`record --rotate`: a complete profile for each interval."""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from support import HOTSTACK, compile_program, hotstack, load, need_source, started, wait_until
from support.profile_file import Profile
from support.tolerance import statistical


def rotate(folder, seconds, *options):
    spin = compile_program("spin.c", folder)
    hotstack("record", "-o", "service.hst", "--rotate", "200ms", *options, spin, seconds,
             cwd=folder)
    return sorted(folder.glob("service.*"))


def test_each_file_is_whole_and_together_they_miss_nothing(tmp_path):
    paths = rotate(tmp_path, 0.8)
    assert len(paths) >= 4
    assert [path.name for path in paths] == [f"service.{n + 1:04}.hst" for n in range(len(paths))]
    parts = [load(path) for path in paths]
    assert all(part.info["complete"] for part in parts)
    assert sum(part.info["cpu_s"] for part in parts) == pytest.approx(0.8, rel=0.15)
    for part, following in zip(parts, parts[1:]):
        end = part.info["start_unix_s"] + part.info["duration_s"]
        assert following.info["start_unix_s"] == pytest.approx(end, abs=0.001)
    with statistical():
        assert sum(part.count("main", "heavy") for part in parts) == pytest.approx(600, rel=0.15)


def test_keep_removes_older_files_and_a_restart_counts_on(tmp_path):
    (tmp_path / "service.notes.hst").write_text("not ours")
    *first, _ = rotate(tmp_path, 0.7, "--keep", "2")
    assert len(first) == 2 and first[0].name > "service.0001.hst"
    *second, notes = rotate(tmp_path, 0, "--keep", "100")
    assert second[:2] == first and len(second) > 2
    assert notes.read_text() == "not ours"


def test_keep_passes_gaps_and_spares_what_is_no_profile(tmp_path):
    first, second, *_ = rotate(tmp_path, 0.5)
    second.unlink()
    (tmp_path / "service.2024.hst").write_text("not ours")
    remaining = rotate(tmp_path, 0.3, "--keep", "1")
    assert len(remaining) == 2 and first not in remaining
    assert remaining[0].read_text() == "not ours"


@pytest.mark.parametrize("limits, kept", [
    (["250kB"], 2), (["1B"], 0), (["3h30m"], 3), (["1d", "150k"], 1), (["90min", "1G"], 1),
])
def test_keep_takes_a_size_or_an_age(tmp_path, limits, kept):
    """Four files of 100 kB are there already, from four hours to one hour old."""
    earlier = [tmp_path / f"service.{number:04}.hst" for number in range(1, 5)]
    for hours, path in zip(range(4, 0, -1), earlier):
        path.write_bytes(Profile().encode().ljust(100_000, b"\0"))
        os.utime(path, (time.time() - hours * 3600,) * 2)
    remaining = rotate(tmp_path, 0, *(f"--keep={limit}" for limit in limits))
    assert [path for path in remaining if path in earlier] == earlier[4 - kept:]
    assert load(remaining[-1]).info["complete"]


@pytest.mark.parametrize("limit, message", [
    ("10m", "write 10min or 10MB"), ("0", "1 or more"), ("1.5", "1 or more"), ("0s", "an age"),
    ("lots", "a size"),
])
def test_keep_refuses_what_it_would_have_to_guess(tmp_path, limit, message):
    result = hotstack("record", "--rotate", "1s", "--keep", limit, "true", cwd=tmp_path, status=125)
    assert message in result.stderr


def test_a_device_or_a_folder_is_not_numbered(tmp_path):
    (tmp_path / "sink").symlink_to("/dev/null")
    (tmp_path / "folder").mkdir()
    for name in ("sink", "folder"):
        result = hotstack("record", "--rotate", "1s", "-o", tmp_path / name, "true", status=125)
        assert "needs the name of a file" in result.stderr
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("source", ["bpf", "perf", "ptrace"])
def test_a_long_wait_is_shared_out_among_the_files(tmp_path, source):
    need_source(source)
    result = hotstack("record", "--source", source, "--wall", "--rotate", "200ms", "sleep", "1.7",
                      cwd=tmp_path)
    assert "last file alone" in result.stderr
    files = [load(path).info for path in sorted(tmp_path.glob("profile.*"))]
    # Starting and ending may take a while, and only the files between them are all sleep.
    asleep = [number for number, info in enumerate(files) if info["waiting"] > 50]
    middle = files[asleep[0] + 1:asleep[-1]]
    assert len(middle) > 1
    with statistical():
        for info in middle:
            waited_s = info["waiting"] / info["rate_hz"]
            assert waited_s == pytest.approx(info["duration_s"], abs=0.06)


@pytest.mark.slow
def test_old_binaries_are_closed_and_get_their_names_again_when_they_return(tmp_path):
    spin = compile_program("spin.c", tmp_path)
    for number in range(200):
        shutil.copy(spin, tmp_path / f"copy{number}")
    script = ("./spin 0.1; sleep 1.2; for copy in ./copy*; do $copy 0; done; "
              "while [ ! -e go ]; do sleep 0.1; done; ./spin 0.1")
    with started(HOTSTACK, "record", "-o", "all.hst", "sh", "-c", script, cwd=tmp_path,
                 stdout=subprocess.DEVNULL) as recorder:
        def open_files():
            maps = Path(f"/proc/{recorder.pid}/maps").read_text().splitlines()
            return {line.split("/")[-1] for line in maps if str(tmp_path) in line}

        wait_until(lambda: "spin" in open_files() and len(open_files()) > 128)
        wait_until(lambda: "spin" not in open_files() and len(open_files()) <= 128)
        (tmp_path / "go").touch()
        assert recorder.wait() == 0
    report = hotstack("report", tmp_path / "all.hst", "--focus", "heavy", "--json").stdout
    assert [row["name"] for row in json.loads(report)["rows"]].count("heavy") == 1
    recording = load(tmp_path / "all.hst")
    with statistical():
        assert recording.count("main", "heavy") == pytest.approx(150, rel=0.25)
