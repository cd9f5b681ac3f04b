"""hotstack.exe's other commands, and files that cross between the systems."""

import gzip
import json
import os
import re
import shutil

import pytest
from support import compile_program, hotstack, load, parse_folded, record, run, wait_until
from support.gprof import gprof_seconds, read_sp
from support.profiler_options import assert_options_are_read
from support.tolerance import statistical

from windows.wine import (
    EXE, GCC_32, GCC_64, all_said, await_word, exe, plugin, program, record_exe,
    record_until_sampled, said, wine, wine_started,
)

GPROF = {GCC_64: "x86_64-w64-mingw32-gprof", GCC_32: "i686-w64-mingw32-gprof"}


def test_is_one_static_file():
    imports = re.findall(r"DLL Name: (\S+)", run("x86_64-w64-mingw32-objdump", "-p", EXE).stdout)
    assert {name.lower() for name in imports} <= {
        "advapi32.dll", "kernel32.dll", "msvcrt.dll", "ntdll.dll", "psapi.dll"}


def test_windows_profile_opens_on_linux(tmp_path):
    recording = record_exe(tmp_path, program("split"), "400")
    for words in (["report", "--json"], ["report", "--tree"], ["annotate", "--function", "heavy"]):
        assert exe(*words, cwd=tmp_path).stdout.count("heavy") > 0
    for words in (["report", "--json"], ["export", "--format", "folded"]):
        assert exe(*words, cwd=tmp_path).stdout == hotstack(*words, cwd=tmp_path).stdout
    for words in (["export", "--format", "pprof"], ["export", "--format", "sp"]):
        options = {"cwd": tmp_path, "text": False}
        unpack = gzip.decompress if "pprof" in words else bytes
        assert unpack(exe(*words, **options).stdout) == unpack(hotstack(*words, **options).stdout)
    exe("view", "--no-open", "-o", "page.html", cwd=tmp_path)
    assert (tmp_path / "page.html").stat().st_size > 10000
    with statistical():
        assert recording.share("main", "heavy") > 50


def test_linux_profile_opens_on_windows(tmp_path):
    recording = record(tmp_path, compile_program("spin.c", tmp_path), "0.3")
    assert parse_folded(exe("export", "-f", "folded", cwd=tmp_path).stdout) == recording.stacks
    piped = exe("info", "--json", "-", input=recording.path.read_bytes(), text=False).stdout
    assert json.loads(piped) == recording.info
    with statistical():
        assert recording.share("main", "heavy") > 50


def test_long_unicode_paths(tmp_path):
    folder = tmp_path.joinpath(*["földer-世" * 8] * 5)
    folder.mkdir(parents=True)
    path = folder / "pröfile.hst"
    exe("record", "-q", "-o", path, program("echo", "-municode"))
    record_until_sampled(tmp_path, program("split"), path=path)
    assert sorted(file.name for file in folder.iterdir()) == [path.name, path.name + ".old"]
    assert "heavy" in exe("report", path).stdout
    assert "nöne.hst" in exe("report", "nöne.hst", status=2).stderr
    exe("record", "-q", "-o", "NUL", program("split"), "0", cwd=folder.parents[4])
    assert [file.name for file in tmp_path.iterdir()] == [folder.name]


def test_doctor(tmp_path):
    text = exe("doctor", "--self-test", cwd=tmp_path).stdout
    assert "win32" in text and "Wine" in text and "watchdog" in text


def test_profiler_options():
    assert_options_are_read(lambda *words, **options: exe("profiler", *words, **options))


@pytest.mark.parametrize("compiler", [GCC_64, GCC_32], ids=["64", "32"])
def test_gprof_reads_a_program(tmp_path, compiler):
    target = program("split", compiler=compiler)
    output = exe("profiler", "-s", "500", target, "1600", "5", cwd=tmp_path, status=5).stdout
    name = f"gmon.out.{said(output, 'pid')}.split.exe"
    assert re.search(rf"^\d+ samples across \d+ buckets? written to {name}$", output, re.M)
    seconds = gprof_seconds(target, tmp_path / name, gprof=GPROF[compiler])
    print(seconds, output)
    with statistical():
        for function in ("heavy", "light"):
            expected = said(output, f"{function}_ms") / 1000
            assert seconds[function] == pytest.approx(expected, rel=0.08, abs=0.08)


def test_gprof_reads_a_relocated_dll(tmp_path):
    first, other = plugin("first"), plugin("other")
    words = [program("host"), "keep", first, "300", other, "900"]
    output = exe("profiler", *words, cwd=tmp_path).stdout
    bases = all_said(output, "base")
    assert bases[0] == 0x3000 != bases[1]
    for library, ms in zip((first, other), all_said(output, "ms")):
        path = tmp_path / f"gmon.out.{said(output, 'pid')}.{library.name}"
        seconds = gprof_seconds(library, path, gprof=GPROF[GCC_64])
        print(seconds, ms)
        with statistical():
            assert seconds[library.stem] == pytest.approx(ms / 1000, rel=0.08, abs=0.08)


def test_profiler_prints_debug_text_and_exceptions(tmp_path):
    shutil.copy(EXE, tmp_path / "profiler.exe")
    cygwin_path = f"/cygdrive/z{program('noisy')}"
    result = wine(tmp_path / "profiler.exe", "-o", f"/cygdrive/z{tmp_path}/log", cygwin_path,
                  "events", cwd=tmp_path)
    assert said(result.stdout, "breakpoints") == said(result.stdout, "own_exceptions") == 1
    log = (tmp_path / "log").read_text()
    assert "hello \\x1b[31m debugger\n" in log and "cYg" not in log and "loaded" not in log
    assert re.findall(r"exception 0x(\w+) at 0x", log) == ["80000003", "e0001234"]


def test_profiler_adds_noglob(tmp_path):
    echo = program("echo", "-municode")
    assert "cygwin noglob\n" in exe("profiler", echo, cwd=tmp_path).stdout
    environment = {**os.environ, "CYGWIN": "winsymlinks"}
    assert "cygwin winsymlinks noglob\n" in exe("profiler", echo, cwd=tmp_path,
                                                env=environment).stdout


def test_profiler_gives_a_new_console(tmp_path):
    output = exe("profiler", "-w", program("split"), "300", "4", cwd=tmp_path, status=4).stdout
    assert "split.exe" in output and "heavy_ms" not in output


@pytest.mark.parametrize("form", ["cygwin", "windows", "unknown to cygwin"])
def test_profiler_attaches(tmp_path, form):
    shutil.copy(program("cat"), tmp_path)
    (tmp_path / "cygwin1.dll").touch()
    with wine_started(program("patient")) as target:
        pid = await_word(target, "pid")
        number = {"cygwin": 77, "windows": -pid, "unknown to cygwin": pid}[form]
        with wine_started(EXE, "profiler", "-p", number, cwd=tmp_path,
                          env={**os.environ, "WINPID": str(pid)}) as profiler:
            wait_until((tmp_path / f"gmon.out.{pid}.patient.exe").exists)
            target.communicate("stop\n")
            assert profiler.wait() == 9


@pytest.mark.parametrize("compiler, pointer_size", [(GCC_64, 8), (GCC_32, 4)], ids=["64", "32"])
def test_launch_writes_sp(tmp_path, compiler, pointer_size):
    target = program("split", compiler=compiler)
    output = exe("launch", target, "-period", "2", "--", "600", cwd=tmp_path).stdout
    size, threads = read_sp(tmp_path / "sample.sp")
    assert (size, len(threads)) == (pointer_size, 1)
    named = load(tmp_path / "sample.sp", "--binary", target)
    heavy_ms = said(output, "heavy_ms")
    with statistical():
        assert 2 * named.count("main", "heavy") == pytest.approx(heavy_ms, rel=0.1, abs=80)
