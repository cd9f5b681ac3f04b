"""Builds Windows programs, and runs them and hotstack.exe under Wine."""

import atexit
import functools
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from support import ROOT, hotstack, load, parse_folded, run, started, wait_until

EXE = ROOT / "build/windows/hotstack.exe"
NEWER_EXE = EXE.parent / "tests/hotstack_on_newer_windows.exe"
SOURCES = Path(__file__).parent / "programs"

GCC_64 = ("x86_64-w64-mingw32-gcc", "-g")
GCC_32 = ("i686-w64-mingw32-gcc", "-g")


@functools.cache
def _cache():
    folder = Path(tempfile.mkdtemp(prefix="hotstack-windows-"))
    atexit.register(shutil.rmtree, folder)
    return folder


def compile_exe(source, output, *flags, compiler=GCC_64):
    run(*compiler, "-O2", "-fno-optimize-sibling-calls", source, *flags, "-o", output)
    return output


def clang_with_pdb(machine="x86_64"):
    libgcc = run(f"{machine}-w64-mingw32-gcc", "-print-libgcc-file-name").stdout.strip()
    return ("clang", f"--target={machine}-w64-mingw32", "-g", "-gcodeview", "-fuse-ld=lld",
            f"-L{Path(libgcc).parent}", "-Wl,--pdb=", "-Wl,--strip-all")


@functools.cache
def program(name, *flags, compiler=GCC_64, output=None):
    """One of tests/windows/programs, built once."""
    folder = Path(tempfile.mkdtemp(dir=_cache()))
    return compile_exe(SOURCES / f"{name}.c", folder / (output or f"{name}.exe"), *flags,
                       compiler=compiler)


def plugin(name):
    """A DLL that works in a function of that name. All of them ask for the same address."""
    return program("plugin", "-shared", f"-DNAME={name}", "-Wl,--image-base=0x30000000",
                   output=f"{name}.dll")


def windows_path(path):
    return "Z:" + str(path).replace("/", "\\")


def loader_for(path):
    """The loader that becomes the program itself, and so takes its signals."""
    header = path.read_bytes()[:1024]
    is_64_bit = b"PE\0\0\x64\x86" in header
    search_path = f"{os.environ['PATH']}:/usr/lib/wine"
    return (is_64_bit and shutil.which("wine64", path=search_path)) or "wine"


def _command(words):
    assert "WINEPREFIX" in os.environ, "run these tests through tests/windows/run"
    return [loader_for(words[0]),
            *(windows_path(word) if isinstance(word, Path) else word for word in words)]


def wine(*words, **options):
    return run(*_command(words), **options)


def wine_started(*words, **options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return started(*_command(words), **{**pipes, **options})


def exe(*words, **options):
    return wine(EXE, *words, **options)


def record_exe(folder, *words, profiler=EXE, **options):
    """Records with hotstack.exe, and reads the profile with the native program."""
    result = wine(profiler, "record", *words, cwd=folder, **options)
    recording = load(folder / "profile.hst")
    recording.stdout, recording.stderr = result.stdout, result.stderr
    return recording


def record_until_sampled(folder, split, *options, path=None, **how):
    """Records split.c until the file has a sample of its work, with or without a name. Wine's one
    server answers all tests' calls, and can hold the profiler up for all of a short run."""
    path = path or folder / "profile.hst"

    def has_work():
        stacks = parse_folded(hotstack("export", path, "-f", "folded", status=None).stdout)
        leaves = ("heavy", "work", split.name)
        return sum(count for stack, count in stacks.items() if stack[-1].startswith(leaves)) >= 50

    with wine_started(EXE, "record", "-o", path, *options, split, "-", cwd=folder, **how) as child:
        wait_until(has_work, "samples of the work")
        errors = child.communicate("\n")[1]
        assert child.returncode == 0, errors
    return load(path)


def all_said(text, word):
    """The numbers that a workload printed after that word."""
    return [int(number) for number in re.findall(rf"^{word} (\d+)\r?$", text, re.M)]


def said(text, word):
    number, = all_said(text, word)
    return number


def await_word(process, word):
    """Reads a workload's output up to that word, and gives the number after it."""
    for line in process.stdout:
        if all_said(line, word):
            return said(line, word)
    raise AssertionError(f"the program ended without saying {word}")
