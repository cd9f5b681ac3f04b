"""Code is named and whole wherever it is mapped from, once its bytes are seen to be an image's."""

import mmap
import subprocess
import zipfile

import pytest

from support.programs import compile_program, compile_text
from support.recording import record
from support.running import AS_NOBODY, run, started
from support.tolerance import statistical

COUNT_DOWN = "void count_down(long n) { for (volatile long i = n; i > 0; i--); }"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("moved")


@pytest.fixture(scope="module")
def mover(folder):
    return compile_program("mappings/move_code.c", folder, "-fno-toplevel-reorder")


@pytest.fixture(scope="module")
def loader(folder):
    return compile_program("mappings/load_inside.c", folder)


@pytest.fixture(scope="module")
def library(folder):
    return compile_text(COUNT_DOWN, folder, "-shared", "-fPIC", output="library.so")


def profile(tmp_path, source, start, program, *arguments, seconds=0.2):
    """An ordinary user takes the sources that one can have. The program's last argument is time."""
    as_nobody = source != "bpf"
    copy = tmp_path / "program"
    copy.write_bytes(program.read_bytes())
    copy.chmod(0o755)
    if start == "launch":
        return record(tmp_path, copy, *arguments, seconds, source=source, as_nobody=as_nobody)
    tmp_path.chmod(0o777)
    with started(*AS_NOBODY, copy, *arguments, "100", cwd=tmp_path,
                 stdout=subprocess.PIPE) as target:
        return record(tmp_path, source=source, as_nobody=as_nobody,
                      options=["-d", seconds, "-p", target.stdout.readline().strip()])


@pytest.mark.parametrize("how, source, start", [
    ("protect", "bpf", "launch"),
    ("protect", "perf", "attach"),
    ("writable", "perf", "launch"),
    ("writable", "ptrace", "launch"),
    ("memfd", "perf", "launch"),
    ("memfd", "ptrace", "attach"),
    ("whole", "bpf", "attach"),
])
def test_code_that_was_copied_to_other_memory(tmp_path, mover, how, source, start):
    recording = profile(tmp_path, source, start, mover, how)
    with statistical():
        assert recording.share("_start", "main", "outer", "inner") > 60


@pytest.mark.parametrize("source", ["perf", "ptrace"])
def test_a_page_that_differs_from_the_file_takes_no_name(tmp_path, mover, source):
    recording = profile(tmp_path, source, "launch", mover, "patched")
    assert recording.count("replaced") == 0
    with statistical():
        assert recording.count("_start", "main", "outer", "inner") > 30


def store_in_zip(path, library):
    """Uncompressed and aligned to a page, after another library, as in an apk."""
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("decoy.so", library.read_bytes().replace(b"count_down", b"wrong_name"))
        entry = zipfile.ZipInfo("library.so")
        header_size = zipfile.sizeFileHeader + len(entry.filename)
        entry.extra = bytes(-(archive.fp.tell() + header_size) % mmap.PAGESIZE)
        archive.writestr(entry, library.read_bytes())


@pytest.mark.parametrize("container, source, start", [
    ("zip", "bpf", "launch"),
    ("zip", "ptrace", "attach"),
    ("program", "perf", "launch"),
])
def test_a_library_inside_another_file(tmp_path, loader, library, container, source, start):
    path = tmp_path / "container"
    if container == "zip":
        store_in_zip(path, library)
    else:
        path.write_bytes(loader.read_bytes().ljust(70000, b"\0") + library.read_bytes())
    # GNU ld gives a library's code its offset in the file for an address.
    symbols = [line.split() for line in run("nm", "--defined-only", library).stdout.splitlines()]
    address = next(int(value, 16) for value, _, name in symbols if name == "count_down")
    offset = path.read_bytes().index(library.read_bytes()) + address
    within = offset % mmap.PAGESIZE
    recording = profile(tmp_path, source, start, loader, path, offset - within, within + 256,
                        within)
    assert recording.count("wrong_name") == 0
    with statistical():
        assert recording.share("_start", "main", "call_in", "count_down") > 60


def test_an_ordinary_user_names_a_library_from_a_memfd(tmp_path, loader, library):
    path = tmp_path / "library.so"
    path.write_bytes(library.read_bytes())
    recording = profile(tmp_path, "perf", "launch", loader, path, -1, path.stat().st_size, 0)
    with statistical():
        assert recording.share("_start", "main", "call_in", "count_down") > 60


@pytest.mark.parametrize("source, start", [
    ("bpf", "attach"), ("perf", "launch"), ("ptrace", "launch"),
])
def test_a_flood_of_mappings_costs_few_samples(tmp_path, source, start):
    program = compile_program("mappings/flood.c", tmp_path)
    recording = profile(tmp_path, source, start, program, 7000, seconds=0.6)
    with statistical():
        # An attach lasts for a time in which a busy machine may give the target little.
        assert recording.count("_start", "main", "after_flood") > (300 if start == "launch" else 30)
