"""Live memory in a folder of rotated files."""

import pytest
from support import compile_program, hotstack, load
from support.memory import STEPS_PEAK, megabytes
from support.pprof import go
from support.profile_file import load as read_file

SUMMED = "blocks that were freed between them count as live"


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    program = compile_program("memory/steps.c", tmp_path_factory.mktemp("steps"), "-pthread")
    folder = tmp_path_factory.mktemp("parts")
    hotstack("record", "--memory", "--rotate", "100ms", "-o", folder / "part.hst", program)
    return sorted(folder.glob("part.*.hst"))


def amounts(path, name, *filters):
    return megabytes(load(path, "--sample-type", name, *filters).stacks)


def index_of_free(parts):
    return next(index for index, path in enumerate(parts)
                if any(free["bytes"] == 50_000_000 for free in read_file(path).frees))


def test_a_folder_has_the_peak_and_the_end_of_the_whole(parts):
    folder = parts[0].parent
    assert amounts(folder, "peak_space") == STEPS_PEAK
    assert amounts(folder, "inuse_space") == {"stays": 100, "dies": 30, "comes_last": 20}


def test_times_cut_across_files(parts):
    folder = parts[0].parent
    starts = [read_file(path).info["start_unix_ns"] for path in parts]
    index = index_of_free(parts)
    frees = [free for free in read_file(parts[index]).frees if free["bytes"] == 50_000_000]
    freed_ns = starts[index] - starts[0] + frees[0]["time_ns"]
    before, after = (f"{(freed_ns + shift) / 1e9:.6f}" for shift in (-1e6, 400e6))
    assert amounts(folder, "inuse_space", "--to", before) == STEPS_PEAK
    assert amounts(folder, "inuse_space", "--to", after) == {"stays": 100}
    assert amounts(folder, "peak_space", "--from", after) == {"comes_last": 20}


def test_a_missing_file_is_said_to_hide_frees(parts):
    missing = parts[index_of_free(parts)]
    rest = [path for path in parts if path != missing]
    report = hotstack("report", *rest, "--sample-type", "inuse_space")
    assert "blocks that were freed then still count as live" in report.stderr


def test_merge_refuses_to_add_up_the_live_memory_of_parts(parts, tmp_path):
    merged = hotstack("merge", *parts, "--sample-type", "inuse_space", "-o", tmp_path / "all.hst",
                      status=2)
    assert "merge without --sample-type" in merged.stderr


def test_a_file_without_times_makes_no_false_leak(parts, tmp_path):
    folder, exported = parts[0].parent, tmp_path / "heap.pprof"
    hotstack("export", folder, "--format", "pprof", "-o", exported)
    assert amounts(exported, "peak_space") == STEPS_PEAK
    report = hotstack("report", folder, exported, "--sample-type", "inuse_space", status=2)
    assert "export the recording to pprof first" in report.stderr
    assert "left out inuse_space" in hotstack("export", folder, exported, "--format", "pprof",
                                              "-o", tmp_path / "both.pprof").stderr


@pytest.mark.parametrize("words", [["export", "--format", "pprof"],
                                   ["merge", "--sample-type", "inuse_space"]])
def test_a_sum_of_converted_parts_is_marked(parts, tmp_path, words):
    converted = [tmp_path / "first", tmp_path / "freeing"]
    first = next(part for part in parts if "stays" in amounts(part, "alloc_space"))
    for part, path in zip([first, parts[index_of_free(parts)]], converted):
        hotstack(words[0], part, *words[1:], "-o", path)
    assert SUMMED in hotstack("report", *converted, "--sample-type", "inuse_space").stderr
    if words[0] == "export":
        hotstack("merge", *converted, "-o", tmp_path / "all.hst")
        assert SUMMED in hotstack("report", tmp_path / "all.hst").stderr
    assert SUMMED not in hotstack("report", converted[0], "--sample-type", "inuse_space").stderr


def test_the_parts_themselves_merge_rightly_and_with_no_mark(parts, tmp_path):
    hotstack("merge", *parts, "-o", tmp_path / "all.hst")
    assert amounts(tmp_path / "all.hst", "inuse_space") == amounts(parts[0].parent, "inuse_space")
    for path in (tmp_path / "all.hst", parts[0].parent):
        report = hotstack("report", path, "--sample-type", "inuse_space")
        assert "count as live" not in report.stderr


def test_a_pprof_heap_keeps_its_marks(parts, tmp_path):
    missing, path = parts[index_of_free(parts)], tmp_path / "heap.pprof"
    hotstack("export", *(part for part in parts if part != missing), "-o", path)
    comments = go("tool", "pprof", "-comments", path, folder=tmp_path)
    assert "A sum over files of one process overstates it" in comments
    for text in (comments, hotstack("report", path).stderr):
        assert "blocks that were freed then still count as live" in text
